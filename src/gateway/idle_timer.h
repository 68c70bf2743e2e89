#pragma once

#include <cstdint>
#include <optional>

#include "core/loop.h"

namespace onceguard::gateway {

// Idle timeout. Fires when too few bytes have moved for the given time. Progress only moves the deadline; the timer
// checks it when it fires, so a busy connection does no timer work.
class IdleTimer : core::NonMovable {
 public:
  IdleTimer(core::Loop& loop, core::Task on_timeout)
      : loop_{loop}, on_timeout_{std::move(on_timeout)}, timer_{loop, [this] { check(); }} {}

  // Call on every turn of waiting. The time starts again once `progress`, a count of bytes, has grown by `least`.
  void arm(core::Duration limit, std::uint64_t progress, std::uint64_t least = 1) {
    if (deadline_ && progress - progress_ < least) return;
    progress_ = progress;
    deadline_ = loop_.now() + limit;
    timer_.set_by(*deadline_);
  }

  void cancel() { deadline_.reset(); }

 private:
  void check() {
    if (!deadline_) return;
    if (loop_.now() < *deadline_) {
      timer_.set(*deadline_);
      return;
    }
    deadline_.reset();
    core::Task{on_timeout_}();  // a copy, as it may destroy its owner
  }

  core::Loop& loop_;
  core::Task on_timeout_;
  std::optional<core::Instant> deadline_;
  std::uint64_t progress_ = 0;
  core::Timer timer_;
};

}  // namespace onceguard::gateway
