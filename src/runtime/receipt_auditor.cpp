#include "runtime/receipt_auditor.h"

#include <algorithm>
#include <utility>

#include "runtime/key_log.h"

namespace onceguard::runtime {
namespace {

using core::CheckResult;

constexpr std::uint64_t successes_per_audit = 100;
// Some frameworks commit after they have sent their reply.
constexpr core::Duration time_to_commit = std::chrono::seconds{1};
constexpr core::Duration time_to_gather = std::chrono::milliseconds{500};
constexpr std::size_t largest_batch = 100;

}  // namespace

bool is_due_for_audit(const core::ReceiptPolicy& policy, std::size_t pattern) {
  return policy.has_table &&
         policy.successes.at(pattern).fetch_add(1, std::memory_order_relaxed) % successes_per_audit == 0;
}

void ReceiptAuditor::audit(const ClaimMachine& claim) {
  const core::Instant earliest = loop_.now() + time_to_commit;
  auto batch = std::ranges::find_if(batches_, [&](const Batch& it) {
    return it.due >= earliest && it.requests.size() < largest_batch &&
           it.requests.front().policy == claim.policy().receipts;
  });
  if (batch == batches_.end()) batch = batches_.insert(batch, Batch{.due = earliest + time_to_gather});
  batch->requests.push_back(request_for(claim, core::ReceiptQuery::find));
  timer_.set_by(batch->due);
}

void ReceiptAuditor::send_due_batches() {
  for (; !batches_.empty() && batches_.front().due <= loop_.now(); batches_.pop_front()) {
    send(std::move(batches_.front().requests));
  }
  if (!batches_.empty()) timer_.set(batches_.front().due);
}

void ReceiptAuditor::send(std::vector<core::ReceiptRequest> requests) {
  core::ReceiptRequest all = requests.front();
  all.query = core::ReceiptQuery::audit;
  for (const core::ReceiptRequest& request : requests) all.audited.push_back(request.receipt.text());
  checker_.ask(std::move(all), [this, requests = std::move(requests)](const core::ReceiptAnswer& answer) {
    if (answer.result > CheckResult::absent) {
      checker_.log(requests.front(), answer);
      return;
    }
    for (const core::ReceiptRequest& request : requests) {
      answer.result == CheckResult::found ? checker_.log(request, answer) : look_for(request);
    }
  });
}

void ReceiptAuditor::look_for(const core::ReceiptRequest& request) {
  checker_.check(request, [this, request](const Check& found) {
    const bool may_be_swept = loop_.wall_time() >= request.receipt.expiry();
    if (found.finding == Finding::own_receipt || found.finding == Finding::no_answer || may_be_swept) return;
    warn(log_, "receipt_missing", request.key, request.label,
         "the work succeeded, but its receipt is not in the table, so after a crash it would run again; insert the "
         "receipt in the work's transaction, or point `receipts` at the database that has it");
  });
}

}  // namespace onceguard::runtime
