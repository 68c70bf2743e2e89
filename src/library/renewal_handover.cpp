#include "library/renewal_handover.h"

namespace onceguard::library {

void RenewalHandover::add(StoppableClaim& claim) {
  const core::Instant renewal = claim.machine().deadline().value();
  const std::scoped_lock lock{mutex_};
  if (renewal < due_) {
    loop_.post([this, renewal] { wake_by(renewal); });
    due_ = renewal;
  }
  claim.handover_position = claims_.size();
  claims_.push_back(&claim);
}

bool RenewalHandover::take_back(StoppableClaim& claim) {
  const std::scoped_lock lock{mutex_};
  const std::size_t position = claim.handover_position;
  if (position >= claims_.size() || claims_[position] != &claim) return false;
  claims_[position] = claims_.back();
  claims_[position]->handover_position = position;
  claims_.pop_back();
  return true;
}

void RenewalHandover::wake_by(core::Instant moment) {
  try {
    timer_.set_by(moment);
  } catch (const std::bad_alloc&) {
    hand_over();  // or no later claim would ask for the timer
  }
}

void RenewalHandover::hand_over() {
  const std::scoped_lock lock{mutex_};
  due_ = core::Instant::max();
  if (claims_.empty()) return;
  timer_.set_after(std::chrono::milliseconds{10});  // in case memory runs out half way
  for (; !claims_.empty(); claims_.pop_back()) claims_.back()->resume({}, nullptr);
  timer_.cancel();
}

}  // namespace onceguard::library
