#include <fmt/format.h>

#include <algorithm>
#include <list>
#include <utility>

#include "library/backend.h"
#include "library/holding.h"
#include "runtime/key_log.h"
#include "runtime/usual_detail.h"

namespace onceguard::detail {
namespace {

// No parts are one empty part, as the gateway's `none` is, so that both fronts give one key the same id.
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

// A codec's fault must cost neither the first caller its value, nor a repeat its outcome.
template <class Function>
auto unless_it_throws(const Function& function) -> std::optional<decltype(function())> {
  try {
    return function();
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

}  // namespace

struct Attempt::State : core::Pinned {
  State() = default;
  ~State() {
    if (holding && !taken) holding->end({.verb = core::Verb::release});
  }

  void ask(Done done);
  void read_decision();
  void check_leases();
  void refuse(const runtime::Refusal& refusal);

  std::shared_ptr<const GuardPolicy> policy;
  Status status;
  std::string cause;
  core::Digest fingerprint{};
  std::shared_ptr<Holding> holding;
  const State* outer = nullptr;
  std::list<std::stop_callback<core::Task>> links;  // from the stop tokens of outer claims
  bool decided = false;
  bool lapsed = false;
  bool taken = false;
};

void Attempt::State::ask(Done done) {
  holding = std::make_shared<Holding>(policy, runtime::claim_for(policy->terms, status.key_id, fingerprint));
  holding->ask(std::move(done));
}

void Attempt::State::read_decision() {
  decided = true;
  const library::Ticket& ticket = *holding->ticket();
  if (!ticket.decided()) {
    refuse(runtime::store_unavailable("the store's thread could not make the claim"));
  } else if (ticket.refusal()) {
    refuse(*ticket.refusal());
    holding.reset();
  } else if (ticket.fence() == 0) {
    status.outcome = Outcome::unguarded;
    holding.reset();
  } else {
    status.outcome = Outcome::executed;
  }
}

// A wait, or a busy executor, may have outlasted this lease or an outer one.
void Attempt::State::check_leases() {
  for (const State* each = this; each != nullptr; each = each->outer) {
    if (!each->holding) continue;
    library::Ticket& ticket = *each->holding->ticket();
    if (each->policy->terms.needs_store() && std::chrono::steady_clock::now() >= ticket.safe_until()) {
      refuse(runtime::lapsed_before_work());
      lapsed = true;
    } else if (each != this && holding) {
      links.emplace_back(ticket.stop_source().get_token(),
                         [own = holding->ticket()->stop_source()] { own.request_stop(); });
    }
  }
}

void Attempt::State::refuse(const runtime::Refusal& refusal) {
  if (refusal.outcome == Outcome::replayed && !refusal.reply->starts_with(value_format)) {
    refuse({.outcome = Outcome::reply_unavailable, .cause = "the stored reply is not a value of a known format"});
    return;
  }
  const bool is_repeat = refusal.outcome == Outcome::in_progress || refusal.outcome == Outcome::duplicate;
  const std::string& message = policy->settings.message;
  status.outcome = refusal.outcome;
  status.message = is_repeat && !message.empty() ? message : runtime::usual_detail(refusal.outcome);
  status.retry_after = std::chrono::ceil<std::chrono::milliseconds>(refusal.retry_after);
  status.stored = refusal.reply ? refusal.reply->substr(value_format.size()) : "";
  cause = refusal.cause;
}

Attempt::Attempt(std::shared_ptr<const GuardPolicy> policy, const Call& call, const Attempt* outer)
    : state_{std::make_shared<State>()} {
  if (outer != nullptr) state_->outer = outer->state_.get();
  state_->policy = std::move(policy);
  const GuardSettings& settings = state_->policy->settings;
  if (const std::string missing = missing_part_of(call); !missing.empty()) {
    state_->decided = true;
    state_->cause = missing;
    state_->status = settings.on_missing == OnMissing::pass
                         ? Status{.outcome = Outcome::unguarded}
                         : Status{.outcome = Outcome::key_missing, .message = missing};
    return;
  }
  state_->status.key_id = core::key_id(settings.name, {.text = call.caller.text()}, texts_of(call.key));
  if (settings.mode == Mode::replay) state_->fingerprint = core::fingerprint_of(texts_of(call.fingerprint));
}

void Attempt::ask(bool can_replay, Done done) {
  const GuardSettings& settings = state_->policy->settings;
  if (!can_replay && settings.mode == Mode::replay) {
    throw std::invalid_argument{
        fmt::format("guard '{}': mode replay cannot store this work's value; specialise onceguard::Codec for its type",
                    settings.name)};
  }
  if (!state_->decided) {
    state_->ask(std::move(done));
  } else if (done) {
    done();
  }
}

std::optional<Claim> Attempt::admit(const std::function<bool(std::string_view)>& decode) {
  State& state = *state_;
  if (!state.decided) state.read_decision();
  if (state.status.outcome <= Outcome::unguarded || !state.policy->terms.enforce) state.check_leases();
  if (state.status.outcome == Outcome::replayed &&
      !unless_it_throws([&] { return decode(state.status.stored); }).value_or(false)) {
    state.refuse({.outcome = Outcome::reply_unavailable, .cause = "the stored value does not decode"});
  }
  const Outcome outcome = state.status.outcome;
  const bool enforced = state.policy->terms.enforce;
  state.policy->store->log().write({.level = runtime::level_of(outcome, enforced),
                                    .event = "request",
                                    .detail = state.cause,
                                    .guard = state.policy->settings.name,
                                    .key = state.status.key_id,
                                    .outcome = outcome,
                                    .enforced = enforced});
  if (outcome != Outcome::executed && outcome != Outcome::unguarded) {
    if (enforced || state.lapsed) return std::nullopt;
    state.status = {.outcome = Outcome::unguarded, .key_id = std::move(state.status.key_id)};
    return Claim{};
  }
  state.taken = true;
  return Claim{state.holding};
}

void Attempt::settle(Claim& claim, const std::function<bool()>& not_done,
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
    claim.complete(state_->policy->terms.mode == Mode::replay ? unless_it_throws(encode) : std::nullopt);
  }
}

Status Attempt::take_status() { return std::move(state_->status); }

void Attempt::when_settled(Done done) const {
  if (!state_->holding) {
    done();
    return;
  }
  state_->policy->store->run([ticket = state_->holding->ticket()](
                                 runtime::Engine&, core::Task over) { ticket->when_settled(std::move(over)); },
                             std::move(done));
}

}  // namespace onceguard::detail
