#pragma once

#include <list>

#include "stores/redis/connection.h"
#include "stores/redis/topology.h"

namespace onceguard::stores::redis {

// Polls every Sentinel for the master, and follows the one with the latest configuration. It does not wait for the
// master to fail, because after a failover the old master may still take writes for a while.
class Sentinels final : public Topology {
 public:
  Sentinels(const RedisUrl& url, net::EventLoop& loop, core::Task on_change);

 private:
  struct MasterReport {
    std::uint64_t epoch = 0;
    core::Address master;
  };

  class Sentinel final : Connection::Observer {
   public:
    Sentinel(Sentinels& all, const RedisUrl& url, const core::Address& address, net::EventLoop& loop);

    std::optional<MasterReport> report;
    std::string failure;

   private:
    void on_ready() override;
    void on_reply(Reply reply) override;
    void on_down(const std::string& why) override;

    Sentinels& all_;
    const RedisUrl& url_;
    std::optional<std::uint64_t> epoch_;  // between the two replies
    core::Timer refresh_timer_;
    Connection connection_;
  };

  void decide();

  core::Task on_change_;
  std::uint64_t epoch_ = 0;
  std::list<Sentinel> sentinels_;
};

}  // namespace onceguard::stores::redis
