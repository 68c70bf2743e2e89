#include "stores/redis/index_keeper.h"

#include <utility>

namespace onceguard::stores::redis {
namespace {

constexpr core::Duration tick_interval = std::chrono::milliseconds{500};
constexpr core::Duration heartbeat_interval = heartbeat_lease / 4;

// A lock is never unknown: it ends with its lease. An operator's operations have that mode too.
bool can_become_unknown(const core::Operation& operation) { return operation.mode != Mode::lock; }

}  // namespace

IndexKeeper::IndexKeeper(Session& session, UnknownIndex& index, std::shared_ptr<ClaimTracker> tracker, core::Loop& loop,
                         core::Log& log)
    : session_{session},
      index_{index},
      tracker_{std::move(tracker)},
      loop_{loop},
      log_{log},
      scan_{session, loop, log, [this](const Key& key) { add_unless_done(key); },
            [this] {
              scanning_ = false;
              index_.end_scan();
            }},
      timer_{loop, [this] { tick(); }} {}

void IndexKeeper::start_timer() { timer_.set_after(tick_interval); }

// Both go out before the operation, so that a crash cannot come between.
void IndexKeeper::on_sending(const core::Operation& operation) {
  if (!can_become_unknown(operation)) return;
  tracker_->on_sending();
  if (!tracker_->has_heartbeat) renew_heartbeat();
  if (operation.verb == core::Verb::abandon) add({{operation.key, operation.lease + operation.ttl}});
}

void IndexKeeper::on_answer(const core::Operation& operation, core::Verdict verdict) {
  if (!can_become_unknown(operation)) return;
  has_claimed_ = true;
  tracker_->on_answer(operation, verdict, loop_.now());
}

void IndexKeeper::on_reconnection() {
  // The claims that waited for this connection go out next, and their heartbeat could not be sent.
  if (tracker_->has_heartbeat) renew_heartbeat();
  if (has_claimed_) tracker_->needs_scan = true;
}

void IndexKeeper::tick() {
  const core::Instant now = loop_.now();
  timer_.set(now + tick_interval);
  if (!session_.reachable()) return;

  const ClaimTracker::Report report = tracker_->take_report(now);
  if (!report.unknown.empty()) add(report.unknown);
  if (tracker_->needs_scan.exchange(false)) {
    index_.request_scan([this](const std::string& error) {
      if (failed(error)) tracker_->needs_scan = true;
    });
  }
  if (report.busy) {
    if (now >= next_heartbeat_ || !tracker_->has_heartbeat) renew_heartbeat();
  } else if (tracker_->has_heartbeat.exchange(false)) {
    index_.remove_heartbeat(tracker_->heartbeat_name, [this](const std::string& error) { failed(error); });
  }

  if (!maintains_ || now < next_scan_claim_) return;
  next_scan_claim_ = now + heartbeat_interval;
  if (scanning_) {
    index_.renew_scan();
  } else {
    index_.claim_scan([this] {
      if (!std::exchange(scanning_, true)) scan_.read_all_keys();
    });
  }
}

void IndexKeeper::renew_heartbeat() {
  tracker_->has_heartbeat = true;
  next_heartbeat_ = loop_.now() + heartbeat_interval;
  index_.renew_heartbeat(tracker_->heartbeat_name, [this](const std::string& error) {
    if (failed(error)) next_heartbeat_ = {};
  });
}

void IndexKeeper::add(const UnknownIndex::Lifetimes& keys) {
  index_.add(keys, [this](const std::string& error) {
    if (failed(error)) tracker_->needs_scan = true;
  });
}

// A running key is added too, because its holder may be the process that has died.
void IndexKeeper::add_unless_done(const Key& key) {
  const core::Snapshot& record = *key.snapshot;
  if (record.mode != Mode::lock && record.state != core::State::done) add({{key.id, record.expires - record.began}});
}

// The key may have been claimed and added again since it was found settled, so it is read once more afterwards.
void IndexKeeper::remove(const std::string& key) {
  index_.remove(key, [this, key](const std::string& /*error*/) {
    session_.send({.verb = core::Verb::inspect, .key = key}, [this, key](const core::Answer& answer) {
      if (answer.snapshot) add_unless_done({key, answer.snapshot});
      if (answer.verdict == core::Verdict::error) tracker_->needs_scan = true;
    });
  });
}

// With claims left, or a scan owed, the heartbeat is left to expire.
void IndexKeeper::sign_off(const core::Task& done) {
  timer_.cancel();
  if (tracker_->has_claims() || tracker_->needs_scan || !tracker_->has_heartbeat.exchange(false)) {
    done();
  } else {
    index_.remove_heartbeat(tracker_->heartbeat_name, [done](const std::string& /*error*/) { done(); });
  }
}

bool IndexKeeper::failed(const std::string& error) {
  if (!error.empty() && session_.reachable() && !std::exchange(has_warned_, true)) {
    log_.write({.level = Level::warn, .event = "index_failed", .detail = error});
  }
  return !error.empty();
}

}  // namespace onceguard::stores::redis
