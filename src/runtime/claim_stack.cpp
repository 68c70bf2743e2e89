#include "runtime/claim_stack.h"

#include <algorithm>
#include <utility>

namespace onceguard::runtime {

void ClaimStack::acquire(Handler handler) {
  handler_ = std::move(handler);
  claim(0);
}

void ClaimStack::stop_waiting() {
  may_wait_ = false;
  if (const auto claimant = claimant_.lock()) claimant->stop_waiting();
}

void ClaimStack::advance_to(std::size_t index) {
  if (index == demands_.size()) {
    std::exchange(handler_, nullptr)(std::nullopt);
  } else if (demands_[index].kind == KeyKind::legacy_if_stored) {
    engine_.store().send({.verb = core::Verb::inspect, .key = demands_[index].key},
                         [self = shared_from_this(), index](const core::Answer& answer) {
                           answer.verdict == core::Verdict::lost ? self->advance_to(index + 1) : self->claim(index);
                         });
  } else {
    claim(index);
  }
}

void ClaimStack::claim(std::size_t index) {
  const Demand& demand = demands_.at(index);
  core::Operation operation = claim_for(demand.terms, demand.key, demand.fingerprint);
  operation.legacy_fingerprint = demand.legacy_fingerprint;
  const auto claimant =
      std::make_shared<Claimant>(engine_, demand.terms, std::move(operation),
                                 [self = shared_from_this(), index](std::shared_ptr<Hold> hold, Refusal refusal) {
                                   self->on_claim(index, std::move(hold), std::move(refusal));
                                 });
  claimant_ = claimant;
  if (!may_wait_) claimant->stop_waiting();
  claimant->start();
}

void ClaimStack::on_claim(std::size_t index, std::shared_ptr<Hold> hold, Refusal refusal) {
  const Demand& demand = demands_[index];
  if (hold) {
    held_.push_back({.demand = index, .hold = std::move(hold)});
  } else if (!passes_despite(refusal, demand.terms, demand.key, engine_.log())) {
    if (demand.terms.enforce) {
      release([handler = std::exchange(handler_, nullptr), refused = Refused{index, std::move(refusal)}] {
        handler(refused);
      });
      return;
    }
    waived_.push_back({index, std::move(refusal)});
  }
  advance_to(index + 1);
}

std::optional<ClaimStack::Refused> ClaimStack::find_lapsed() const {
  const core::Instant now = engine_.loop().now();
  for (const Held& held : held_) {
    if (now >= held.hold->safe_until() && demands_[held.demand].terms.needs_store()) {
      return Refused{held.demand, lapsed_before_work()};
    }
  }
  return std::nullopt;
}

core::Instant ClaimStack::held_until() const {
  core::Instant last;
  for (const Held& held : held_) last = std::max(last, held.hold->held_until());
  return last;
}

void ClaimStack::settle(Judge judge, core::Task done) {
  if (held_.empty()) {
    done();
    return;
  }
  const Held innermost = std::move(held_.back());
  held_.pop_back();
  Settlement settlement = judge(innermost.demand);
  innermost.hold->settle(std::move(settlement),
                         [self = shared_from_this(), judge = std::move(judge), done = std::move(done)]() mutable {
                           self->settle(std::move(judge), std::move(done));
                         });
}

void ClaimStack::release(core::Task done) {
  settle([](std::size_t) { return Settlement{.verb = core::Verb::release}; }, std::move(done));
}

}  // namespace onceguard::runtime
