#pragma once

#include <memory>

#include "core/log.h"
#include "stores/background_scan.h"
#include "stores/redis/claim_tracker.h"

namespace onceguard::stores::redis {

// Keeps the index of unknown keys for one session, at no cost in Redis to a request that ends well.
//
// It adds the keys that its own claims leave unknown. For the case that it dies first, it has a heartbeat while it
// holds claims. When a heartbeat expires, one of the sessions that maintain the index scans all keys.
class IndexKeeper : core::NonMovable {
 public:
  IndexKeeper(Session& session, UnknownIndex& index, std::shared_ptr<ClaimTracker> tracker, core::Loop& loop,
              core::Log& log);

  // Of the sessions that share a tracker, one calls this.
  void start_timer();

  void on_sending(const core::Operation& operation);
  void on_answer(const core::Operation& operation, core::Verdict verdict);
  // A failover may have lost settlements.
  void on_reconnection();

  // As in Session.
  void maintain() { maintains_ = true; }
  void remove(const std::string& key);
  void sign_off(const core::Task& done);

 private:
  void tick();
  void renew_heartbeat();
  void add(const UnknownIndex::Lifetimes& keys);
  void add_unless_done(const Key& key);
  bool failed(const std::string& error);

  Session& session_;
  UnknownIndex& index_;
  std::shared_ptr<ClaimTracker> tracker_;
  core::Loop& loop_;
  core::Log& log_;
  bool maintains_ = false;
  bool scanning_ = false;
  bool has_claimed_ = false;
  bool has_warned_ = false;
  core::Instant next_heartbeat_;
  core::Instant next_scan_claim_;
  BackgroundScan scan_;
  core::Timer timer_;
};

}  // namespace onceguard::stores::redis
