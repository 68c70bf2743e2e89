#include "runtime/receipt_checker.h"

#include <utility>

#include "core/assert.h"
#include "runtime/key_log.h"

namespace onceguard::runtime {
namespace {

using core::CheckResult;
using core::ReceiptQuery;

constexpr std::uint64_t successes_per_audit = 100;
// Some frameworks commit after they have sent their reply.
constexpr core::Duration second_audit_delay = std::chrono::seconds{1};

core::ReceiptRequest request_for(const ClaimMachine& claim, ReceiptQuery query) {
  return {.policy = claim.policy().receipts, .query = query, .key = claim.key(), .receipt = claim.receipt().value()};
}

Level level_of(CheckResult result, ReceiptQuery query) {
  if (result > CheckResult::absent) return Level::warn;
  return query == ReceiptQuery::find ? Level::debug : Level::info;
}

}  // namespace

std::uint64_t ReceiptChecker::await(core::Duration limit, core::ReceiptDatabases::Handler handler) {
  const std::uint64_t id = ++last_id_;
  const auto time_out = [this, id] {
    finish(id, {CheckResult::timeout, "no answer in 2 s: the transaction is still open, or the database is slow"});
  };
  pending_.try_emplace(id, loop_, time_out, std::move(handler)).first->second.timer.set_after(limit);
  return id;
}

void ReceiptChecker::finish(std::uint64_t id, const core::ReceiptAnswer& answer) {
  if (const auto pending = pending_.extract(id)) pending.mapped().handler(answer);
}

void ReceiptChecker::check(const ClaimMachine& claim, ReceiptQuery query, Handler handler) {
  check(request_for(claim, query), std::move(handler));
}

void ReceiptChecker::check(core::ReceiptRequest request, Handler handler) {
  ONCEGUARD_ASSERT(databases_ != nullptr);
  if (request.query == ReceiptQuery::find && !request.policy->has_table) {
    await({}, [handler = std::move(handler)](const auto& /*no answer*/) { handler({.finding = Finding::unchecked}); });
    return;
  }
  const std::uint64_t id =
      await(core::check_timeout, [this, request, handler = std::move(handler)](const core::ReceiptAnswer& answer) {
        handler(interpret(request, answer));
      });
  databases_->ask(std::move(request), [this, &loop = loop_, id](const core::ReceiptAnswer& answer) {
    loop.post([this, id, answer] { finish(id, answer); });
  });
}

Check ReceiptChecker::interpret(const core::ReceiptRequest& request, const core::ReceiptAnswer& answer) {
  log_.write({.level = level_of(answer.result, request.query),
              .event = core::check_events.at(static_cast<std::size_t>(answer.result)),
              .detail = answer.detail,
              .guard = core::guard_of(request.key),
              .key = request.key});
  if (answer.result == CheckResult::voided) return {Finding::voided};
  if (answer.result == CheckResult::absent) return {Finding::absent};
  if (answer.result != CheckResult::found) return {Finding::no_answer};
  const core::ReceiptRow& row = *answer.row;
  if (!request.receipt.has_fingerprint_of(row.receipt)) return {Finding::other_request};
  return {row.receipt == request.receipt.text() ? Finding::own_receipt : Finding::earlier_receipt,
          request.policy->to_reply(row)};
}

bool is_due_for_audit(const core::ReceiptPolicy& policy, std::size_t pattern) {
  return policy.has_table &&
         policy.successes.at(pattern).fetch_add(1, std::memory_order_relaxed) % successes_per_audit == 0;
}

void ReceiptChecker::audit(const ClaimMachine& claim) { look_for_own(request_for(claim, ReceiptQuery::find), false); }

void ReceiptChecker::look_for_own(const core::ReceiptRequest& request, bool is_last_try) {
  check(request, [this, request, is_last_try](const Check& found) {
    const bool may_be_swept = loop_.wall_time() >= request.receipt.expiry();
    if (found.finding == Finding::own_receipt || found.finding == Finding::no_answer || may_be_swept) return;
    if (is_last_try) {
      warn(log_, "receipt_missing", request.key,
           "the work succeeded, but its receipt is not in the table, so after a crash it would run again; insert the "
           "receipt in the work's transaction, or point `receipts` at the database that has it");
    } else {
      await(second_audit_delay, [this, request](const auto& /*no answer*/) { look_for_own(request, true); });
    }
  });
}

}  // namespace onceguard::runtime
