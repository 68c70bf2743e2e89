#include "runtime/unknown_keys.h"

#include <utility>

namespace onceguard::runtime {
namespace {

using core::Verb;
using core::Verdict;

constexpr std::size_t most_queued = 10'000;
constexpr std::size_t most_running = 4;
constexpr core::Duration retry_delay = std::chrono::seconds{1};

}  // namespace

bool is_checkable(const core::Snapshot& key, core::WallTime now) {
  // Once a receipt may have been swept, its absence proves nothing.
  const auto expiry = core::receipt_expiry(key.owner);
  return key.mode == Mode::replay && key.state == core::State::unknown && expiry && now < *expiry;
}

UnknownKeys::UnknownKeys(core::Loop& loop, core::StoreSession& store, ReceiptChecker& checker, DecideFunction decider)
    : loop_{loop}, store_{store}, checker_{checker}, decide_{decider}, retry_timer_{loop, [this] { retry_all(); }} {}

void UnknownKeys::check_now(const core::ClaimPolicy& policy, const std::string& key, core::Task done) {
  inspect({policy, key}, [done = std::move(done)](bool /*still_unknown*/) { done(); });
}

void UnknownKeys::check_later(const core::ClaimPolicy& policy, const std::string& key) {
  Queue& queue = queues_[std::string{core::guard_of(key)}];
  queue.policy = policy;
  if (queue.queued_or_running.size() >= most_queued || !queue.queued_or_running.insert(key).second) return;
  queue.keys.push_back(key);
  retry_timer_.set_by(loop_.now() + retry_delay);
}

void UnknownKeys::retry_all() {
  for (auto& [guard, queue] : queues_) start_queued(queue);
}

void UnknownKeys::start_queued(Queue& queue) {
  while (!queue.keys.empty() && queue.queued_or_running.size() - queue.keys.size() < most_running) {
    const Job job{queue.policy, std::move(queue.keys.front()), true};
    queue.keys.pop_front();
    inspect(job, [this, &queue, key = job.key](bool still_unknown) {
      if (still_unknown) {
        queue.keys.push_back(key);
        retry_timer_.set_by(loop_.now() + retry_delay);
      } else {
        queue.queued_or_running.erase(key);
        start_queued(queue);
      }
    });
  }
}

void UnknownKeys::inspect(const Job& job, Handler handler) {
  store_.send({.verb = Verb::inspect, .key = job.key}, [this, job,
                                                        handler = std::move(handler)](const core::Answer& answer) {
    if (answer.snapshot && is_checkable(*answer.snapshot, loop_.wall_time())) {
      check(job, *answer.snapshot, handler);
    } else {
      // A key still looks running until the store has taken its settlement.
      handler(answer.verdict == Verdict::error || (answer.snapshot && answer.snapshot->state == core::State::running));
    }
  });
}

void UnknownKeys::check(const Job& job, const core::Snapshot& record, Handler handler) {
  core::ReceiptRequest request{.policy = job.policy.receipts,
                               .query = core::ReceiptQuery::find_or_void,
                               .key = job.key,
                               .label = record.label,
                               .receipt = {job.key, record.owner, record.fingerprint},
                               .in_background = job.in_background};
  checker_.check(request, [this, job, owner = record.owner, handler = std::move(handler)](const Check& found) {
    const Verb verb = decide_({.progress = Progress::maybe_sent, .finding = found.finding}, job.policy).verb;
    if (verb == Verb::abandon) {
      handler(true);
      return;
    }
    store_.send({.verb = verb, .key = job.key, .owner = owner, .mode = Mode::replay, .reply = found.reply},
                [handler](const core::Answer& answer) { handler(answer.verdict == Verdict::error); });
  });
}

}  // namespace onceguard::runtime
