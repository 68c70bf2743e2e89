#pragma once

#include <functional>
#include <map>

#include "core/loop.h"
#include "runtime/claim_machine.h"

namespace onceguard::runtime {

struct Check {
  Finding finding = Finding::no_answer;
  core::SharedBytes reply;  // of the receipt that was found, if it has one
};

core::ReceiptRequest request_for(const ClaimMachine& claim, core::ReceiptQuery query);

// One loop's way to the receipt databases. It bounds each check's time, and logs its result.
class ReceiptChecker : core::NonMovable {
 public:
  using Handler = std::function<void(const Check&)>;

  // `databases` may be null where no guard has receipts.
  ReceiptChecker(core::Loop& loop, core::Log& log, core::ReceiptDatabases* databases)
      : loop_{loop}, log_{log}, databases_{databases} {}

  // Both call `handler` once, on a later turn, within core::check_timeout.
  void check(const core::ReceiptRequest& request, Handler handler);
  void check(const ClaimMachine& claim, core::ReceiptQuery query, Handler handler);

  // The two halves of check(), for a query whose answer is not one key's.
  void ask(core::ReceiptRequest request, core::ReceiptDatabases::Handler handler);
  void log(const core::ReceiptRequest& request, const core::ReceiptAnswer& answer);

 private:
  // Its handler stays on the loop, so that another thread never destroys what that holds.
  struct Pending {
    Pending(core::Loop& loop, core::Task on_timeout, core::ReceiptDatabases::Handler on_answer)
        : timer{loop, std::move(on_timeout)}, handler{std::move(on_answer)} {}

    core::Timer timer;
    core::ReceiptDatabases::Handler handler;
  };

  // Calls `handler` once: with what finish() gets for the returned id, or else with a `timeout` after `limit`.
  std::uint64_t await(core::Duration limit, core::ReceiptDatabases::Handler handler);
  void finish(std::uint64_t id, const core::ReceiptAnswer& answer);
  Check interpret(const core::ReceiptRequest& request, const core::ReceiptAnswer& answer);

  core::Loop& loop_;
  core::Log& log_;
  core::ReceiptDatabases* databases_;
  std::uint64_t last_id_ = 0;
  std::map<std::uint64_t, Pending> pending_;
};

}  // namespace onceguard::runtime
