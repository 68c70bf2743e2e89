#include "runtime/claimant.h"

#include <utility>

#include "runtime/key_log.h"

namespace onceguard::runtime {
namespace {

// Nobody knows when running work will end, or a store come back.
constexpr core::Duration soon = std::chrono::seconds{1};

Refusal in_progress() { return {.outcome = Outcome::in_progress, .retry_after = soon}; }

}  // namespace

core::Operation claim_for(const core::Terms& terms, std::string key, const core::Digest& fingerprint) {
  return {.key = std::move(key),
          .mode = terms.mode,
          .lease = terms.lease,
          .ttl = terms.ttl,
          .fingerprint = fingerprint,
          .retry_unknown = terms.on_unknown == OnUnknown::retry};
}

Refusal refusal_for(core::Answer answer) {
  if (answer.overloaded) return {.outcome = Outcome::overloaded, .retry_after = soon, .cause = std::move(answer.error)};
  switch (answer.verdict) {
    case core::Verdict::in_progress: return in_progress();
    case core::Verdict::duplicate: return {.outcome = Outcome::duplicate, .retry_after = answer.remaining};
    case core::Verdict::mismatch: return {.outcome = Outcome::mismatch};
    case core::Verdict::replayed: return {.outcome = Outcome::replayed, .reply = std::move(answer.reply)};
    case core::Verdict::reply_unavailable: return {.outcome = Outcome::reply_unavailable};
    case core::Verdict::unknown: return {.outcome = Outcome::unknown};
    case core::Verdict::late: return store_unavailable("the claim reached the store after its deadline");
    default: return store_unavailable(std::move(answer.error));
  }
}

bool passes_despite(const Refusal& refusal, const core::Terms& terms, std::string_view key, core::Log& log) {
  if (refusal.outcome != Outcome::store_unavailable || terms.on_store_error != OnStoreError::pass) return false;
  warn(log, "store_error_passed", key, refusal.cause);
  return true;
}

Refusal store_unavailable(std::string cause) {
  return {.outcome = Outcome::store_unavailable, .retry_after = soon, .cause = std::move(cause)};
}

Claimant::Claimant(Engine& engine, const core::Terms& terms, core::Operation claim, Handler handler)
    : engine_{engine},
      claim_{std::move(claim)},
      max_hold_{terms.max_hold},
      wait_until_{terms.waits() ? engine.loop().now() + terms.wait : core::Instant{}},
      handler_{std::move(handler)},
      deadline_{engine.loop(), [this] { on_deadline(); }} {}

// A newcomer that asked the store could take a lock from under those who wait for it. In the other modes it has to ask:
// its answer may be a mismatch.
void Claimant::start() {
  const bool waits = !stopped_ && wait_until_ != core::Instant{};
  if (waits && claim_.mode == Mode::lock && engine_.waiting_room().has_line(claim_.key)) {
    stand_in_line({});
    engine_.waiting_room().wake_first(claim_.key);  // the line may be deaf to settlements, or the store away
  } else {
    look();
  }
}

void Claimant::stop_waiting() {
  stopped_ = true;
  if (handler_ && has_waited_) deadline_.set(engine_.loop().now());
}

void Claimant::look_again() {
  if (looking_) {
    woken_while_looking_ = true;
  } else {
    look();  // even when stopped: the line may be breaking up, and then only this look keeps the claimant alive
  }
}

void Claimant::look() {
  const core::Instant now = engine_.loop().now();
  looking_ = true;
  woken_while_looking_ = false;
  // A stray copy of an earlier look may hold the key. Taking that for this look's grant would overstate the lease.
  claim_.owner = engine_.new_owner();
  claim_.will_wait = !stopped_ && now < wait_until_;
  engine_.coalescer().send(
      claim_, [self = shared_from_this(), now](core::Answer answer) { self->on_answer(now, std::move(answer)); });
}

void Claimant::on_answer(core::Instant sent, core::Answer answer) {
  looking_ = false;
  if (answer.verdict == core::Verdict::in_progress) {
    on_in_progress(answer.remaining);
  } else if (answer.verdict == core::Verdict::acquired) {
    auto hold = std::make_shared<Hold>(engine_, claim_, answer.fence, sent, max_hold_);
    if (stopped_ && has_waited_) {
      looking_ = true;  // so that nothing answers or claims before the key is free again
      hold->settle({.verb = core::Verb::release},
                   [self = shared_from_this()] { self->finish(nullptr, in_progress()); });
    } else {
      finish(std::move(hold), {});
    }
  } else {
    if (answer.in_doubt_until) engine_.settler().withdraw(claim_, *answer.in_doubt_until);
    engine_.waiting_room().leave_and_wake_all(claim_.key, *this);
    finish(nullptr, refusal_for(std::move(answer)));
  }
}

void Claimant::on_in_progress(core::Duration lease_left) {
  if (stopped_ || !claim_.will_wait) {
    finish(nullptr, in_progress());
    return;
  }
  stand_in_line(lease_left);
  if (woken_while_looking_) look();
}

void Claimant::stand_in_line(core::Duration lease_left) {
  has_waited_ = true;
  deadline_.set(wait_until_);
  engine_.waiting_room().wait(claim_.key, shared_from_this(), lease_left);
}

void Claimant::on_deadline() {
  if (looking_) return;  // the answer will decide
  if (stopped_) {
    finish(nullptr, in_progress());
  } else {
    look();  // a last time, to get what an arrival that does not wait would
  }
}

void Claimant::finish(std::shared_ptr<Hold> hold, Refusal refusal) {
  const auto self = shared_from_this();  // the line may hold the last reference
  deadline_.cancel();
  engine_.waiting_room().leave(claim_.key, *this);
  if (const Handler handler = std::exchange(handler_, nullptr)) handler(std::move(hold), std::move(refusal));
}

}  // namespace onceguard::runtime
