#include <fmt/format.h>

#include <algorithm>
#include <list>
#include <utility>

#include "library/backend.h"
#include "library/claim_handle.h"
#include "runtime/default_detail.h"
#include "runtime/key_log.h"

namespace onceguard::detail {
namespace {

// A key with no parts is hashed as one empty part, like the gateway's `none`, so that both fronts give the same id.
std::vector<std::string> texts_of(const Key& key) {
  std::vector<std::string> texts;
  for (const Part& part : key.parts()) texts.emplace_back(part.text());
  if (texts.empty()) texts.emplace_back();
  return texts;
}

std::string missing_part_of(const Call& call) {
  if (call.caller.missing()) return "The caller is missing or empty.";
  const auto parts = call.key.parts();
  const auto missing = std::ranges::find_if(parts, &Part::missing);
  return missing == parts.end() ? ""
                                : fmt::format("Part {} of the key is missing or empty.", missing - parts.begin() + 1);
}

// If a codec throws, the first caller must still get its value, and a repeat an outcome.
template <class Function>
auto unless_it_throws(const Function& function) -> std::optional<decltype(function())> {
  try {
    return function();
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

}  // namespace

struct GuardedCall::State : core::NonMovable {
  State() = default;
  ~State() {
    if (handle && !admitted) handle->drop();
  }

  void read_result();
  void check_leases();
  void refuse(const runtime::Refusal& refusal);

  std::shared_ptr<const GuardData> guard;
  const State* outer = nullptr;
  Status status;
  std::string cause;
  core::Digest fingerprint{};
  std::shared_ptr<ClaimHandle> handle;
  std::list<std::stop_callback<core::Task>> outer_stop_callbacks;
  bool lapsed = false;
  bool admitted = false;
};

void GuardedCall::State::read_result() {
  const runtime::ClaimMachine& claim = handle->claim()->machine();
  if (claim.fence() != 0) {
    status.outcome = Outcome::executed;
  } else if (claim.state() != runtime::ClaimMachine::State::ended) {
    refuse(runtime::store_unavailable("the store's thread could not make the claim"));
  } else {
    status.outcome = Outcome::unguarded;
    if (claim.refusal()) refuse(*claim.refusal());
    if (claim.refusal() || !claim.receipt()) handle.reset();
  }
}

// A wait, or a busy executor, may have outlasted this lease or an outer one.
void GuardedCall::State::check_leases() {
  for (const State* each = this; each != nullptr; each = each->outer) {
    if (!each->handle) continue;
    library::StoppableClaim& claim = *each->handle->claim();
    if (each->guard->policy.needs_store() && std::chrono::steady_clock::now() >= claim.safe_until()) {
      refuse(runtime::lease_lapsed());
      lapsed = true;
    } else if (each != this && handle) {
      outer_stop_callbacks.emplace_back(claim.stop_source().get_token(),
                                        [own = handle->claim()->stop_source()] { own.request_stop(); });
    }
  }
}

void GuardedCall::State::refuse(const runtime::Refusal& refusal) {
  if (refusal.outcome == Outcome::replayed && !refusal.reply->starts_with(value_format)) {
    refuse({.outcome = Outcome::reply_unavailable, .cause = "the stored reply is not a value of a known format"});
    return;
  }
  const bool is_repeat = refusal.outcome == Outcome::in_progress || refusal.outcome == Outcome::duplicate;
  const std::string& message = guard->settings.message;
  status.outcome = refusal.outcome;
  status.message = is_repeat && !message.empty() ? message : runtime::default_detail(refusal.outcome);
  status.retry_after = std::chrono::ceil<std::chrono::milliseconds>(refusal.retry_after);
  status.stored = refusal.reply ? refusal.reply->substr(value_format.size()) : "";
  cause = refusal.cause;
}

GuardedCall::GuardedCall(std::shared_ptr<const GuardData> guard, const Call& call, const GuardedCall* outer)
    : state_{std::make_shared<State>()} {
  if (outer != nullptr) state_->outer = outer->state_.get();
  state_->guard = std::move(guard);
  const GuardSettings& settings = state_->guard->settings;
  if (const std::string missing = missing_part_of(call); !missing.empty()) {
    state_->cause = missing;
    state_->status = settings.on_missing == OnMissing::pass
                         ? Status{.outcome = Outcome::unguarded}
                         : Status{.outcome = Outcome::key_missing, .message = missing};
    return;
  }
  state_->status.key_id = core::key_id(settings.name, {.text = call.caller.text()}, texts_of(call.key));
  if (settings.mode == Mode::replay) state_->fingerprint = core::fingerprint_of(texts_of(call.fingerprint));
}

void GuardedCall::check_receipts(bool work_takes_claim) const {
  const auto refuse = [](const State& call, std::string_view why) {
    throw std::invalid_argument{fmt::format("guard '{}': receipts: {}", call.guard->settings.name, why)};
  };
  bool seen = false;
  for (const State* each = state_.get(); each != nullptr; each = each->outer) {
    if (!each->guard->policy.receipts) continue;
    if (!work_takes_claim) refuse(*each, "the work cannot insert its receipt; give it a last parameter of type Claim&");
    if (std::exchange(seen, true)) refuse(*each, "work has one receipt; remove the setting from all wrappers but one");
  }
}

void GuardedCall::acquire(bool can_replay, Done done) {
  State& state = *state_;
  if (!can_replay && state.guard->policy.mode == Mode::replay) {
    throw std::invalid_argument{
        fmt::format("guard '{}': mode replay cannot store this work's value; specialise onceguard::Codec for its type",
                    state.guard->settings.name)};
  }
  if (state.status.key_id.empty()) {
    if (done) done();
    return;
  }
  state.handle = std::make_shared<ClaimHandle>(
      state.guard, runtime::ClaimRequest{.policy = state.guard->policy,
                                         .key = state.status.key_id,
                                         .fingerprint = state.fingerprint,
                                         .with_receipt = state.guard->policy.receipts != nullptr});
  state.handle->acquire(std::move(done));
}

std::optional<Claim> GuardedCall::admit(const std::function<bool(std::string_view)>& decode) {
  State& state = *state_;
  const bool enforced = state.guard->policy.enforce;
  if (state.handle) state.read_result();
  if (state.status.outcome <= Outcome::unguarded || !enforced) state.check_leases();
  if (state.status.outcome == Outcome::replayed &&
      !unless_it_throws([&] { return decode(state.status.stored); }).value_or(false)) {
    state.refuse({.outcome = Outcome::reply_unavailable, .cause = "the stored value does not decode"});
  }
  const Outcome outcome = state.status.outcome;
  state.guard->store->log().write({.level = runtime::level_of(outcome, enforced),
                                   .event = "request",
                                   .detail = state.cause,
                                   .guard = state.guard->settings.name,
                                   .key = state.status.key_id,
                                   .outcome = outcome,
                                   .enforced = enforced});
  if (outcome != Outcome::executed && outcome != Outcome::unguarded) {
    if (enforced || state.lapsed) return std::nullopt;
    state.status = {.outcome = Outcome::unguarded, .key_id = std::move(state.status.key_id)};
    return Claim{};
  }
  state.admitted = true;
  for (const State* each = &state; each != nullptr && state.handle; each = each->outer) {
    if (!each->handle) continue;
    if (const auto& receipt = each->handle->claim()->machine().receipt()) state.handle->receipt = receipt->text();
  }
  return Claim{state.handle};
}

void GuardedCall::start_work() const {
  for (const State* each = state_.get(); each != nullptr; each = each->outer) {
    if (each->handle && each->admitted) each->handle->work_started = true;
  }
}

void GuardedCall::settle(Claim& claim, const std::function<bool()>& not_done,
                         const std::function<std::string()>& encode) const {
  bool releases = false;
  try {
    releases = not_done();
  } catch (...) {
    claim.abandon();  // the work has run, so `release_on_exception` must not free its key
    throw;
  }
  if (releases) {
    claim.release();
  } else {
    claim.complete(state_->guard->policy.mode == Mode::replay ? unless_it_throws(encode) : std::nullopt);
  }
}

Status GuardedCall::take_status() { return std::move(state_->status); }

void GuardedCall::when_settled(Done done) const {
  if (!state_->handle) {
    done();
    return;
  }
  state_->guard->store->run([claim = state_->handle->claim()](core::Task over) { claim->when_idle(std::move(over)); },
                            std::move(done));
}

}  // namespace onceguard::detail
