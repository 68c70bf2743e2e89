#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "core/log.h"
#include "gateway/upstream_pool.h"

namespace onceguard::gateway {

// What all loops know of one address of the upstream.
struct UpstreamStatus {
  std::atomic<std::size_t> requests = 0;
  std::atomic<bool> is_down = false;
};

// Gives every loop the same status for the same address. Thread-safe.
class UpstreamStatuses : core::NonMovable {
 public:
  std::shared_ptr<UpstreamStatus> of(const std::string& name);

 private:
  std::mutex mutex_;
  std::map<std::string, std::weak_ptr<UpstreamStatus>> statuses_;
};

// One address of the upstream, on one loop.
class UpstreamServer : core::NonMovable {
 public:
  struct Environment {
    net::EventLoop& loop;
    const config::Settings& settings;
    core::Log& log;
    UpstreamStatuses& statuses;
  };

  UpstreamServer(const Environment& environment, const core::Address& origin, const net::Dialer& dialer,
                 const std::string& ip);

  [[nodiscard]] const core::Address& origin() const { return origin_; }
  UpstreamPool& pool() { return pool_; }
  UpstreamStatus& status() { return *status_; }

  void mark_down(std::string_view cause);
  void mark_up();
  // For one that is down: tries a connection now and then, so that no request has to.
  void probe();

 private:
  void on_probe_change();

  Environment environment_;
  core::Address origin_;
  std::string name_;
  std::shared_ptr<UpstreamStatus> status_;
  UpstreamPool pool_;
  std::unique_ptr<UpstreamConnection> probe_;
  core::Instant next_probe_;
};

}  // namespace onceguard::gateway
