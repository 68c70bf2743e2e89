#pragma once

// For the unit tests of code that uses guards.

#include "onceguard/onceguard.h"

namespace onceguard {

/// A store in memory that a test controls. Pass it wherever a Store goes. Copies are the same store.
///
/// Its clock stands still until advance(), and decides when a `ttl` or a `lease` ends. A `wait`, `max_hold` and stop
/// tokens go by real time.
class ONCEGUARD_API TestStore {
 public:
  explicit TestStore(std::function<void(const LogLine&)> observer = {});

  operator Store() const { return store_; }

  /// No lease is renewed meanwhile, so a claim that is held lapses as if its process had been paused.
  void advance(std::chrono::milliseconds time) const;

  /// From now on, the store cannot be reached. It keeps its keys.
  void fail() const;

  /// Ends that, and returns once the store has taken the settlements that it missed.
  void recover() const;

 private:
  struct Controls;
  std::shared_ptr<Controls> controls_;
  Store store_;
};

/// A Result with no value, for a mock of a guarded function. Throws std::invalid_argument unless `outcome` is a
/// refusal.
template <class T>
Result<T> refused_result(Outcome outcome, std::chrono::milliseconds retry_after = {}) {
  if (!is_refusal(outcome))
    throw std::invalid_argument{"onceguard: " + std::string{to_string(outcome)} + " is no refusal"};
  return Result<T>{
      {.outcome = outcome, .message = std::string{detail::message_for(outcome)}, .retry_after = retry_after}};
}

}  // namespace onceguard
