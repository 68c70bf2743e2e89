#pragma once

#include <map>
#include <string>

#include "core/log.h"
#include "stores/redis/connection.h"

namespace onceguard::stores::redis {

// The connection that receives the announcements of settlements. A key's channel has the key's name.
class Subscriber final : Connection::Observer {
 public:
  Subscriber(const RedisUrl& url, net::EventLoop& loop, core::Log& log) : url_{url}, loop_{loop}, log_{log} {}

  // Connects to this server, and leaves any other.
  void move_to(const core::Address& server);
  [[nodiscard]] bool is_at(const core::Address& server) const {
    return connection_ && connection_->address() == server;
  }

  void watch(const std::string& channel, core::Task wake);
  void unwatch(const std::string& channel);

 private:
  void on_ready() override;
  void on_reply(Reply reply) override;
  void on_message(std::string_view channel) override;
  void on_down(const std::string& why) override;

  void send(std::string_view command, std::string_view channel);

  const RedisUrl& url_;
  net::EventLoop& loop_;
  core::Log& log_;
  std::map<std::string, core::Task, std::less<>> watches_;
  bool was_ready_ = false;
  bool warned_ = false;
  std::optional<Connection> connection_;
};

}  // namespace onceguard::stores::redis
