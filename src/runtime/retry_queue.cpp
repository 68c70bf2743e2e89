#include "runtime/retry_queue.h"

#include <algorithm>

#include "runtime/key_log.h"

namespace onceguard::runtime {
namespace {

constexpr std::size_t batch_size = 256;

}  // namespace

RetryQueue::RetryQueue(core::Loop& loop, core::StoreSession& store, core::Log& log, Bounds bounds)
    : loop_{loop}, store_{store}, log_{log}, bounds_{bounds}, retry_timer_{loop, [this] { retry_batch(); }} {
  store_.on_recovery([this] { retry_batch(); });
}

void RetryQueue::add(core::Operation settlement, core::Instant in_doubt_until) {
  Job job{.operation = std::move(settlement), .added = loop_.now(), .in_doubt_until = in_doubt_until};
  if (size_ >= bounds_.settlements) {
    drop(job, "too many settlements are waiting for the store");
    return;
  }
  if (reply_bytes_ + core::size_of(job.operation.reply) > bounds_.reply_bytes) {
    warn(log_, "reply_not_stored", job.operation,
         "too many replies are waiting for the store, so repeats get reply_unavailable");
    job.operation.reply = nullptr;
  }
  job.key_expires = std::max(loop_.now(), job.in_doubt_until) + job.operation.lease + job.operation.ttl;
  reply_bytes_ += core::size_of(job.operation.reply);
  queue_.push_back(std::move(job));
  ++size_;
  if (in_flight_.empty() && !retry_timer_.is_set()) retry_timer_.set_after(backoff_.next());
}

void RetryQueue::drop(const Job& job, std::string_view why) { warn(log_, "settlement_dropped", job.operation, why); }

void RetryQueue::give_up(std::string_view why) {
  for (const Job& job : in_flight_) drop(job, why);
  for (const Job& job : queue_) drop(job, why);
}

// A reply that is too large to arrive in time would break every new connection, and so block all other keys.
void RetryQueue::drop_reply_if_undeliverable(Job& job) {
  if (core::size_of(job.operation.reply) <= 256 * core::kib || ++job.failed_deliveries < 2) return;
  drop_reply(job, "the store did not take it in three tries, so repeats get reply_unavailable");
}

void RetryQueue::drop_reply(Job& job, std::string_view why) {
  warn(log_, "reply_not_stored", job.operation, why);
  reply_bytes_ -= core::size_of(job.operation.reply);
  job.operation.reply = nullptr;
}

void RetryQueue::retry_batch() {
  retry_timer_.cancel();
  batch_made_progress_ = false;
  while (!queue_.empty() && in_flight_.size() < batch_size) {
    const auto place = in_flight_.insert(in_flight_.end(), std::move(queue_.front()));
    queue_.pop_front();
    store_.send(place->operation, [this, place, sent = loop_.now()](const core::Answer& answer) {
      Job job = std::move(*place);
      in_flight_.erase(place);
      on_retry_answer(std::move(job), sent, answer);
    });
  }
}

void RetryQueue::on_retry_answer(Job job, core::Instant sent, const core::Answer& answer) {
  const bool failed = answer.verdict == core::Verdict::error;
  if (failed && sent >= job.key_expires) {
    drop(job, "the store did not take it before its key expired");
    reply_bytes_ -= core::size_of(job.operation.reply);
  } else if (failed || sent < job.in_doubt_until) {
    if (answer.in_doubt_until) drop_reply_if_undeliverable(job);
    // Finished work would become unknown when its lease lapses, and at least two thirds of that were left.
    if (answer.no_room && job.operation.reply && loop_.now() >= job.added + job.operation.lease / 4) {
      drop_reply(job, "the store has no room for it, so repeats get reply_unavailable");
      batch_made_progress_ = true;
    }
    queue_.push_back(std::move(job));  // to the back, so that one bad key cannot hold up the others
  } else {
    warn_if_completion_lost(log_, job.operation, answer);
    reply_bytes_ -= core::size_of(job.operation.reply);
    batch_made_progress_ = true;
  }
  size_ = in_flight_.size() + queue_.size();
  if (!in_flight_.empty()) return;
  if (batch_made_progress_ || queue_.empty()) {
    backoff_.reset();
    retry_batch();
  } else {
    retry_timer_.set_after(backoff_.next());
  }
}

}  // namespace onceguard::runtime
