#include "receipts/heartbeat.h"

#include <fmt/format.h>

#include <utility>

namespace onceguard::receipts {

using core::Verb;
using core::Verdict;

core::Operation slot_claim(const std::string& guard, std::size_t slot, const core::ClaimPolicy& policy) {
  return {.key = fmt::format(".alive:{}:{}", guard, slot),
          .mode = Mode::replay,
          .lease = heartbeat_lease,
          .ttl = std::min(policy.max_hold + policy.ttl, core::longest_duration)};
}

Heartbeat::Heartbeat(runtime::Engine& engine, core::StoreSession& store, std::string guard, core::ClaimPolicy policy)
    : engine_{engine},
      store_{store},
      guard_{std::move(guard)},
      policy_{std::move(policy)},
      timer_{engine.loop(), [this] { send(); }} {
  timer_.set(engine.loop().now());
}

void Heartbeat::send() {
  if (operation_.verb == Verb::claim) {
    operation_ = slot_claim(guard_, slot_, policy_);
    operation_.owner = engine_.new_owner();
  }
  store_.send(operation_, [weak = weak_from_this()](const core::Answer& answer) {
    if (const auto self = weak.lock()) self->on_answer(answer.verdict);
  });
}

void Heartbeat::on_answer(Verdict verdict) {
  core::Duration delay = heartbeat_lease / 3;
  if (verdict == Verdict::acquired) {
    operation_.verb = Verb::renew;
  } else if (verdict == Verdict::lost) {
    operation_.verb = Verb::claim;
    delay = {};
  } else if (verdict != Verdict::ok && verdict != Verdict::error) {
    slot_ = (slot_ + 1) % heartbeat_slots;
    if (slot_ != 0) delay = {};
  }
  timer_.set_after(delay);
}

}  // namespace onceguard::receipts
