#include "runtime/settler.h"

#include <algorithm>

#include "runtime/key_log.h"

namespace onceguard::runtime {
namespace {

constexpr std::size_t batch_size = 256;

std::size_t reply_size(const core::Operation& operation) { return operation.reply ? operation.reply->size() : 0; }

}  // namespace

Settler::Settler(core::Loop& loop, core::StoreSession& store, core::Log& log, Bounds bounds)
    : loop_{loop}, store_{store}, log_{log}, bounds_{bounds}, retry_timer_{loop, [this] { retry_batch(); }} {
  store_.on_recovery([this] { retry_batch(); });
}

void Settler::settle(core::Operation settlement, core::Task done) {
  ++first_attempts_;
  auto on_answer = [this, settlement, done = std::move(done)](const core::Answer& answer) {
    --first_attempts_;
    follow_up(settlement, answer);
    done();
  };
  store_.send(std::move(settlement), std::move(on_answer));
}

void Settler::follow_up(const core::Operation& settlement, const core::Answer& answer) {
  report_if_lost(settlement, answer);
  if (answer.verdict != core::Verdict::error) return;
  warn(log_, "settlement_delayed", settlement.key, answer.error);
  enqueue({.operation = settlement});
}

void Settler::withdraw(core::Operation claim, core::Instant in_doubt_until) {
  claim.verb = core::Verb::release;
  enqueue({.operation = std::move(claim), .final_from = in_doubt_until});
}

void Settler::enqueue(Job job) {
  if (retrying_ >= bounds_.settlements) {
    drop(job, "too many settlements are waiting for the store");
    return;
  }
  if (reply_bytes_ + reply_size(job.operation) > bounds_.reply_bytes) {
    warn(log_, "reply_not_stored", job.operation.key,
         "too many replies are waiting for the store, so repeats get reply_unavailable");
    job.operation.reply = nullptr;
  }
  job.useless_from = std::max(loop_.now(), job.final_from) + job.operation.lease + job.operation.ttl;
  reply_bytes_ += reply_size(job.operation);
  queue_.push_back(std::move(job));
  ++retrying_;
  if (retries_in_flight_ == 0 && !retry_timer_.is_set()) retry_timer_.set_after(backoff_.next());
}

void Settler::drop(const Job& job, std::string_view why) { warn(log_, "settlement_dropped", job.operation.key, why); }

// A reply that the store cannot take in time would end each new connection, and every other key's work with it.
void Settler::lighten_if_too_heavy(Job& job) {
  if (reply_size(job.operation) <= 256 * core::kib || ++job.lost_on_the_way < 2) return;
  warn(log_, "reply_not_stored", job.operation.key,
       "the store did not take it in three tries, so repeats get reply_unavailable");
  reply_bytes_ -= reply_size(job.operation);
  job.operation.reply = nullptr;
}

void Settler::retry_batch() {
  retry_timer_.cancel();
  batch_made_progress_ = false;
  while (!queue_.empty() && retries_in_flight_ < batch_size) {
    ++retries_in_flight_;
    const Job job = std::move(queue_.front());
    queue_.pop_front();
    store_.send(job.operation,
                [this, job, sent = loop_.now()](const core::Answer& answer) { on_retry_answer(job, sent, answer); });
  }
}

void Settler::on_retry_answer(Job job, core::Instant sent, const core::Answer& answer) {
  --retries_in_flight_;
  const bool failed = answer.verdict == core::Verdict::error;
  if (failed && sent >= job.useless_from) {
    drop(job, "the store did not take it before its key expired");
    reply_bytes_ -= reply_size(job.operation);
  } else if (failed || sent < job.final_from) {
    if (answer.in_doubt_until) lighten_if_too_heavy(job);
    queue_.push_back(std::move(job));  // to the back, so that one bad key cannot hold up the others
  } else {
    report_if_lost(job.operation, answer);
    reply_bytes_ -= reply_size(job.operation);
    batch_made_progress_ = true;
  }
  retrying_ = retries_in_flight_ + queue_.size();
  if (retries_in_flight_ > 0) return;
  if (batch_made_progress_ || queue_.empty()) {
    backoff_.reset();
    retry_batch();
  } else {
    retry_timer_.set_after(backoff_.next());
  }
}

void Settler::report_if_lost(const core::Operation& settlement, const core::Answer& answer) {
  if (answer.verdict == core::Verdict::lost && settlement.verb == core::Verb::complete &&
      settlement.mode == Mode::replay) {
    warn(log_, "completion_lost", settlement.key, "the work ended after its key was taken, released or expired");
  }
}

}  // namespace onceguard::runtime
