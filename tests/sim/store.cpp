#include "sim/store.h"

#include <algorithm>

namespace onceguard::sim {

using namespace std::chrono_literals;

core::StoreTime Store::time_at(core::Instant moment) { return core::StoreTime{moment.time_since_epoch() + 500'000h}; }

const core::Record* Store::find(const std::string& key) const {
  const auto entry = records_.find(key);
  return entry != records_.end() && time_at(loop_.now()) < entry->second.expires ? &entry->second : nullptr;
}

void Store::receive(core::Operation operation, const Handler& handler) {
  const auto entry = records_.find(operation.key);
  const core::Record* const record = entry != records_.end() ? &entry->second : nullptr;
  const auto planted = [&](PlantedBug plant, core::Verb verb) { return plant_ == plant && operation.verb == verb; };

  if (planted(PlantedBug::late_claim_let_in, core::Verb::claim)) operation.deadline.reset();
  if (planted(PlantedBug::release_without_owner_check, core::Verb::release) && record) operation.owner = record->owner;

  if (planted(PlantedBug::two_step_claim, core::Verb::claim) && !find(operation.key)) {
    loop_.after(1ms, [this, operation, handler] { handler(apply(nullptr, operation)); });
  } else if (planted(PlantedBug::renewal_not_written, core::Verb::renew)) {
    handler(core::apply(record, operation, time_at(loop_.now())).answer);
  } else if (planted(PlantedBug::renewal_refused, core::Verb::renew)) {
    handler({.error = "planted"});
  } else {
    handler(apply(record, operation));
  }
}

core::Answer Store::apply(const core::Record* record, const core::Operation& operation) {
  core::Transition step = core::apply(record, operation, time_at(loop_.now()), last_fence_);
  last_fence_ = std::max(last_fence_, step.answer.fence);
  if (step.change == core::Change::write) records_[operation.key] = std::move(step.record);
  if (step.change == core::Change::erase) records_.erase(operation.key);
  if (step.announce) announce(operation.key);
  return std::move(step.answer);
}

}  // namespace onceguard::sim
