#pragma once

#include <deque>
#include <map>
#include <set>
#include <string>

#include "core/store_session.h"
#include "runtime/receipt_checker.h"

namespace onceguard::runtime {

// Whether the key is unknown, and a check of its receipt could settle it.
bool is_checkable(const core::Snapshot& key, core::WallTime now);

// Settles unknown keys by their receipts: it reads the record, checks the receipt, and settles in the owner's name.
class UnknownKeys : core::NonMovable {
 public:
  UnknownKeys(core::Loop& loop, core::StoreSession& store, ReceiptChecker& checker, DecideFunction decider);

  // Tries once, and calls `done` on a later turn.
  void check_now(const core::ClaimPolicy& policy, const std::string& key, core::Task done);
  // Tries in the background until the key is no longer unknown. A key that does not fit waits for the next scan.
  void check_later(const core::ClaimPolicy& policy, const std::string& key);

 private:
  struct Job {
    core::ClaimPolicy policy;
    std::string key;
    bool in_background = false;
  };
  // Each guard has its own, so that a database that is down holds up no other.
  struct Queue {
    core::ClaimPolicy policy;  // the latest, as a reload may have corrected it
    std::deque<std::string> keys;
    std::set<std::string> queued_or_running;
  };
  using Handler = std::function<void(bool still_unknown)>;

  void inspect(const Job& job, Handler handler);
  void check(const Job& job, const core::Snapshot& record, Handler handler);
  void retry_all();
  void start_queued(Queue& queue);

  core::Loop& loop_;
  core::StoreSession& store_;
  ReceiptChecker& checker_;
  DecideFunction decide_;
  std::map<std::string, Queue> queues_;
  core::Timer retry_timer_;
};

}  // namespace onceguard::runtime
