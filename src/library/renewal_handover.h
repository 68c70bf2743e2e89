#pragma once

#include <mutex>
#include <vector>

#include "library/stoppable_claim.h"

namespace onceguard::library {

// The claims that their callers' threads have acquired. Most are settled there too, and never wake the loop. When the
// first needs a renewal, the loop takes over all that are left. Thread-safe.
class RenewalHandover : core::NonMovable {
 public:
  explicit RenewalHandover(core::Loop& loop) : loop_{loop}, timer_{loop, [this] { hand_over(); }} {}

  // The claim must be given to take_back() before it is settled or destroyed.
  void add(StoppableClaim& claim);
  // False if the loop drives it.
  bool take_back(StoppableClaim& claim);

 private:
  void wake_by(core::Instant moment);
  void hand_over();

  core::Loop& loop_;
  std::mutex mutex_;
  std::vector<StoppableClaim*> claims_;
  core::Instant due_ = core::Instant::max();
  core::Timer timer_;
};

}  // namespace onceguard::library
