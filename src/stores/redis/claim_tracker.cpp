#include "stores/redis/claim_tracker.h"

#include <fmt/format.h>

#include <random>
#include <utility>

namespace onceguard::stores::redis {
namespace {

using core::Verb;
using core::Verdict;

constexpr std::size_t most_unknown_in_a_report = 1000;

std::string random_name() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}", random(), random());
}

}  // namespace

ClaimTracker::ClaimTracker(core::Duration longest_operation)
    : heartbeat_name{random_name()}, longest_operation_{longest_operation} {}

void ClaimTracker::on_sending() {
  const std::scoped_lock lock{mutex_};
  has_sent_ = true;
  ++unanswered_;
}

void ClaimTracker::on_answer(const core::Operation& operation, Verdict verdict, core::Instant now) {
  const bool holds = verdict == Verdict::acquired || (verdict == Verdict::ok && operation.verb == Verb::renew);

  const std::scoped_lock lock{mutex_};
  if (unanswered_ > 0) --unanswered_;
  const core::Duration lifetime = operation.lease + operation.ttl;
  if (holds) {
    claims_.insert_or_assign(operation.owner, Claim{operation.key, now + operation.lease, lifetime});
  } else if (verdict == Verdict::unknown) {
    add_unknown(operation.key, lifetime);  // whoever left it may not have added it
  } else if (verdict == Verdict::ok || verdict == Verdict::lost) {
    claims_.erase(operation.owner);
  }
}

void ClaimTracker::add_unknown(const std::string& key, core::Duration lifetime) {
  if (unknown_.size() < most_unknown_in_a_report) {
    unknown_.emplace(key, lifetime);
  } else {
    needs_scan = true;
  }
}

ClaimTracker::Report ClaimTracker::take_report(core::Instant now) {
  const std::scoped_lock lock{mutex_};
  if (has_sent_) answers_due_ = now + longest_operation_;
  if (now >= answers_due_) unanswered_ = 0;  // those that failed
  const bool busy = std::exchange(has_sent_, false) || unanswered_ > 0 || !claims_.empty();
  std::erase_if(claims_, [&](const auto& entry) {
    const Claim& claim = entry.second;
    if (now >= claim.lease_end) add_unknown(claim.key, claim.lifetime);
    return now >= claim.lease_end;
  });
  return {busy, std::exchange(unknown_, {})};
}

bool ClaimTracker::has_claims() {
  const std::scoped_lock lock{mutex_};
  return !claims_.empty() || !unknown_.empty();
}

}  // namespace onceguard::stores::redis
