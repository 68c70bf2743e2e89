#pragma once

#include <atomic>
#include <mutex>
#include <string>
#include <unordered_map>

#include "core/non_movable.h"
#include "stores/redis/unknown_index.h"

namespace onceguard::stores::redis {

// Follows the `window` and `replay` claims of one loop. While there are any, the loop needs a heartbeat. Those that
// become unknown belong in the index. Thread-safe.
class ClaimTracker : core::NonMovable {
 public:
  struct Report {
    bool busy = false;                // there is a claim, or one on its way, or there was one since the last report
    UnknownIndex::Lifetimes unknown;  // keys to add to the index
  };

  // An operation is answered, or has failed, within `longest_operation`.
  explicit ClaimTracker(core::Duration longest_operation);

  void on_sending();
  void on_answer(const core::Operation& operation, core::Verdict verdict, core::Instant now);
  Report take_report(core::Instant now);
  [[nodiscard]] bool has_claims();

  const std::string heartbeat_name;
  std::atomic<bool> has_heartbeat = false;
  // A key may be missing from the index, so all keys have to be scanned.
  std::atomic<bool> needs_scan = false;

 private:
  struct Claim {
    std::string key;
    core::Instant lease_end;
    core::Duration lifetime;
  };

  struct OwnerHash {
    std::size_t operator()(const core::Owner& owner) const {
      return std::hash<std::string_view>{}(core::view_of(owner));
    }
  };

  void add_unknown(const std::string& key, core::Duration lifetime);

  core::Duration longest_operation_;
  std::mutex mutex_;
  bool has_sent_ = false;  // since the last report
  std::size_t unanswered_ = 0;
  core::Instant answers_due_;
  std::unordered_map<core::Owner, Claim, OwnerHash> claims_;
  UnknownIndex::Lifetimes unknown_;
};

}  // namespace onceguard::stores::redis
