#pragma once

#include <memory>

#include "runtime/claim_machine.h"
#include "runtime/engine.h"

namespace onceguard::runtime {

// Runs a ClaimMachine on its engine's loop: it sends the operations, keeps the timer and joins the wait queue.
// Destroying a claim that is held ends its renewals.
class ClaimDriver : public WaitQueues::Waiter, public std::enable_shared_from_this<ClaimDriver> {
 public:
  ClaimDriver(Engine& engine, ClaimRequest request);

  // Calls `done` on a later turn, once the claim is held or has ended.
  void start(core::Task done);
  void stop_waiting();
  void cancel();
  // Calls `done` after the first try at the store, whatever came of it.
  void settle(const WorkReport& report, core::SharedBytes reply, core::Task done);
  // The same, after the check of its receipt that `report` calls for. A receipt that is found gives the reply.
  void check_and_settle(WorkReport report, core::SharedBytes reply, core::Task done);
  // Calls `done` once no start() or settle() is under way.
  void when_idle(core::Task done);
  // Takes over from a thread that has driven the machine so far. Calls `done` as start() and settle() do.
  void resume(const ClaimMachine::Actions& actions, core::Task done);

  // The machine's, with `new_owner` marked if the claim is to have a receipt.
  const core::Operation& next_operation(core::Owner new_owner);

  ClaimMachine& machine() { return machine_; }
  [[nodiscard]] const ClaimMachine& machine() const { return machine_; }

  // Is called when safe_until() changes, and when the claim is no longer held.
  core::Task on_lease_change;

 private:
  void wake() override { perform(machine_.on_wake()); }
  void perform(const ClaimMachine::Actions& actions);
  void update_queue(const ClaimMachine::Actions& actions);
  void send();

  Engine& engine_;
  ClaimMachine machine_;
  core::Timer timer_;
  core::Task done_;
  bool counted_as_held_ = false;
};

}  // namespace onceguard::runtime
