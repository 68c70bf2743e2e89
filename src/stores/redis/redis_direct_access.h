#pragma once

#include <mutex>

#include "core/null_log.h"
#include "stores/direct_access.h"
#include "stores/redis/redis_session.h"

namespace onceguard::stores::redis {

// A session whose loop runs on the calling thread. It serves one caller at a time. The others use the ordinary session,
// which pipelines them.
class RedisDirectAccess final : public DirectAccess {
 public:
  // While nobody calls, `store_loop` polls the session, so that it connects and sends its heartbeats.
  RedisDirectAccess(const RedisUrl& url, core::Loop& store_loop, std::shared_ptr<ClaimTracker> tracker);

  std::optional<core::Answer> apply(const core::Operation& operation) override;

 private:
  void poll();

  core::Duration timeout_;
  std::mutex mutex_;
  core::NullLog log_;  // the ordinary session reports the same server's health
  net::EventLoop loop_;
  RedisSession session_;
  core::Timer poll_timer_;
};

}  // namespace onceguard::stores::redis
