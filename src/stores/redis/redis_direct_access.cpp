#include "stores/redis/redis_direct_access.h"

namespace onceguard::stores::redis {
namespace {

constexpr core::Duration turn_while_connecting = std::chrono::milliseconds{20};
constexpr core::Duration turn_while_idle = std::chrono::seconds{1};

}  // namespace

RedisDirectAccess::RedisDirectAccess(const RedisUrl& url, core::Loop& store_loop, std::shared_ptr<ClaimTracker> tracker)
    : timeout_{url.timeout},
      session_{url, loop_, log_, std::move(tracker), RedisSession::Role::direct_access},
      poll_timer_{store_loop, [this] { poll(); }} {
  poll_timer_.set_after({});
}

std::optional<core::Answer> RedisDirectAccess::apply(const core::Operation& operation) {
  const std::unique_lock lock{mutex_, std::try_to_lock};
  if (!lock) return std::nullopt;
  loop_.run_ready();  // the server may have closed the connection since the last turn
  if (!session_.reachable()) return std::nullopt;

  // Shared, as the handler outlives this call if the loop throws.
  const auto answer = std::make_shared<std::optional<core::Answer>>();
  try {
    session_.send(operation, [answer](core::Answer given) { *answer = std::move(given); });
    while (!*answer) loop_.run_one();
  } catch (const std::bad_alloc&) {
    return core::Answer{.error = "out of memory", .in_doubt_until = loop_.now() + 2 * timeout_};
  }
  // A heartbeat that was read late has spoilt the estimate of the server's clock. This reply has corrected it.
  if ((*answer)->verdict == core::Verdict::late) return std::nullopt;
  return std::move(*answer);
}

void RedisDirectAccess::poll() {
  poll_timer_.set_after(turn_while_idle);
  const std::unique_lock lock{mutex_, std::try_to_lock};
  if (!lock) return;
  loop_.run_ready();
  if (!session_.reachable()) poll_timer_.set_after(turn_while_connecting);
}

}  // namespace onceguard::stores::redis
