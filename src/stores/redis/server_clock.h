#pragma once

#include <algorithm>
#include <optional>

#include "core/time.h"

namespace onceguard::stores::redis {

// Tracks a server's clock from the times in its replies, so that a claim can carry a deadline that the server checks.
class ServerClock {
 public:
  // The server read `time` somewhere between `sent` and `received`.
  void observe(core::Instant sent, core::StoreTime time, core::Instant received) {
    const core::Duration least = time.time_since_epoch() - received.time_since_epoch();
    const core::Duration most = time.time_since_epoch() - sent.time_since_epoch();
    // A slow reply gives a poor estimate, so the best one is kept, unless a reply shows that the clock has gone back.
    offset_ = offset_ && *offset_ <= most ? std::max(*offset_, least) : least;
  }

  // No later than what the server's clock shows at `moment`.
  [[nodiscard]] core::StoreTime at(core::Instant moment) const {
    return core::StoreTime{moment.time_since_epoch() + offset_.value_or(core::Duration{})};
  }

 private:
  std::optional<core::Duration> offset_;
};

}  // namespace onceguard::stores::redis
