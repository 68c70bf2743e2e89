#include "runtime/claim_driver.h"

#include <utility>

#include "core/assert.h"

namespace onceguard::runtime {

using Actions = ClaimMachine::Actions;

ClaimDriver::ClaimDriver(Engine& engine, ClaimRequest request)
    : engine_{engine},
      machine_{std::move(request), engine.log(), engine.decide_function()},
      timer_{engine.loop(), [this] { perform(machine_.on_deadline(engine_.loop().now())); }} {}

void ClaimDriver::start(core::Task done) {
  const bool waits = machine_.policy().waits();
  resume(machine_.start(waits ? engine_.loop().now() : core::Instant{},
                        waits && engine_.wait_queues().has_queue(machine_.key())),
         std::move(done));
}

void ClaimDriver::stop_waiting() {
  machine_.stop_waiting();
  perform({});
}

void ClaimDriver::cancel() {
  machine_.cancel();
  perform({});
}

void ClaimDriver::settle(const WorkReport& report, core::SharedBytes reply, core::Task done) {
  resume(machine_.settle(report, std::move(reply)), std::move(done));
}

void ClaimDriver::check_and_settle(WorkReport report, core::SharedBytes reply, core::Task done) {
  resume({}, std::move(done));  // the lease is renewed during the check
  engine_.receipt_checker().check(
      machine_, check_for(report).value(),
      [self = shared_from_this(), report, reply = std::move(reply)](const Check& check) mutable {
        report.finding = check.finding;
        if (check.finding == Finding::own_receipt || check.finding == Finding::earlier_receipt) reply = check.reply;
        self->perform(self->machine_.settle(report, reply));
      });
}

void ClaimDriver::when_idle(core::Task done) {
  if (!done_) {
    done();
    return;
  }
  done_ = [first = std::move(done_), second = std::move(done)] {
    first();
    second();
  };
}

void ClaimDriver::resume(const Actions& actions, core::Task done) {
  ONCEGUARD_ASSERT(!done_);
  done_ = std::move(done);
  perform(actions);
}

void ClaimDriver::perform(const Actions& actions) {
  const auto self = shared_from_this();  // the queue or `done_` may hold the last reference
  const bool is_held = machine_.state() == ClaimMachine::State::held;
  if (std::exchange(counted_as_held_, is_held) != is_held) is_held ? ++engine_.held_claims() : --engine_.held_claims();
  if (const auto deadline = machine_.deadline()) {
    timer_.set(*deadline);
  } else {
    timer_.cancel();
  }
  if (actions.lease_changed && on_lease_change) on_lease_change();
  if (actions.retry_until) engine_.retry_queue().add(machine_.operation(), *actions.retry_until);
  update_queue(actions);
  if (actions.send) send();
  if (actions.check) {
    engine_.unknown_keys().check_now(machine_.policy(), machine_.key(),
                                     [self] { self->perform(self->machine_.on_checked()); });
  }
  if (actions.check_later) engine_.unknown_keys().check_later(machine_.policy(), machine_.key());
  if (actions.finished) std::exchange(done_, nullptr)();
}

void ClaimDriver::update_queue(const Actions& actions) {
  WaitQueues& queues = engine_.wait_queues();
  switch (actions.queue) {
    case Actions::Queue::stay: break;
    case Actions::Queue::join: queues.join(machine_.key(), shared_from_this(), actions.holders_lease); break;
    case Actions::Queue::join_and_wake_first:
      queues.join(machine_.key(), shared_from_this(), {});
      queues.wake_first(machine_.key());
      break;
    case Actions::Queue::leave: queues.leave(machine_.key(), *this); break;
    case Actions::Queue::leave_and_wake_all: queues.leave_and_wake_all(machine_.key(), *this); break;
  }
}

const core::Operation& ClaimDriver::next_operation(core::Owner new_owner) {
  if (machine_.wants_receipt() && machine_.state() == ClaimMachine::State::claiming) {
    const core::ClaimPolicy& policy = machine_.policy();
    new_owner = core::with_receipt(new_owner, engine_.loop().wall_time() + policy.max_hold + policy.ttl);
  }
  return machine_.next_operation(engine_.loop().now(), new_owner);
}

void ClaimDriver::send() {
  const core::Operation& operation = next_operation(engine_.new_owner());
  if (operation.verb == core::Verb::renew) {
    engine_.store().send(operation, [weak = weak_from_this()](const core::Answer& answer) {
      const auto self = weak.lock();
      if (self) self->perform(self->machine_.on_renewal_answer(answer, self->engine_.loop().now()));
    });
    return;
  }
  engine_.coalescer().send(operation, [self = shared_from_this()](core::Answer answer) {
    self->perform(self->machine_.on_answer(std::move(answer)));
  });
}

}  // namespace onceguard::runtime
