#pragma once

#include <deque>
#include <vector>

#include "runtime/receipt_checker.h"

namespace onceguard::runtime {

// Counts a success. True for each pattern's first, and then for one in a hundred. Any thread may call this.
bool is_due_for_audit(const core::ReceiptPolicy& policy, std::size_t pattern);

// Logs `receipt_missing` for work that reported success and has no receipt. It looks for many receipts in one query,
// because waking a database thread costs as much CPU as ten requests.
class ReceiptAuditor : core::NonMovable {
 public:
  ReceiptAuditor(core::Loop& loop, core::Log& log, ReceiptChecker& checker)
      : loop_{loop}, log_{log}, checker_{checker}, timer_{loop, [this] { send_due_batches(); }} {}

  void audit(const ClaimMachine& claim);

 private:
  struct Batch {
    core::Instant due;
    std::vector<core::ReceiptRequest> requests;  // of one guard
  };

  void send_due_batches();
  void send(std::vector<core::ReceiptRequest> requests);
  void look_for(const core::ReceiptRequest& request);

  core::Loop& loop_;
  core::Log& log_;
  ReceiptChecker& checker_;
  std::deque<Batch> batches_;  // in the order of `due`
  core::Timer timer_;
};

}  // namespace onceguard::runtime
