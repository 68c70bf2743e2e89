#include "http/identify.h"

#include <fmt/format.h>

#include <algorithm>
#include <variant>

#include "http/label.h"
#include "http/part_reader.h"
#include "http/token.h"

namespace onceguard::http {
namespace {

using Status = PartValue::Status;

// How far apart the clocks of two gateways may be.
constexpr core::Duration clock_allowance = std::chrono::minutes{1};

TokenScope scope_of(const Rules& rules, const Guard& guard, const PartValue& caller) {
  return {.secret = rules.secret,
          .guard = guard.name,
          .caller = {.text = caller.text, .alternative = caller.alternative},
          .ttl = guard.policy.ttl};
}

// A used token's key must outlast every request that could still pass the token's check.
core::Duration ttl_for_token(const Rules& rules, const Guard& guard, core::Duration token_life) {
  core::Duration ttl = std::max(guard.policy.ttl, token_life) + clock_allowance;
  for (const Guard& other : rules.guards) ttl += other.policy.wait;
  return std::min(ttl, 2 * core::longest_duration);
}

// A guard's key for one request.
struct KeyParts {
  PartValue caller;
  std::vector<std::string> values;
  std::size_t fallbacks = 0;  // how many alternatives were passed over, in all parts together

  [[nodiscard]] std::string id(const Guard& guard) const {
    return core::key_id(guard.name, {.text = caller.text, .alternative = caller.alternative}, values);
  }
};

// The key, or the first part that rules it out.
std::variant<KeyParts, PartValue> read_key(const Guard& guard, const PartReader& reader) {
  KeyParts key{.caller = reader.read(guard.caller)};
  if (key.caller.status != Status::present) return std::move(key.caller);
  key.fallbacks = key.caller.alternative;
  key.values.reserve(guard.key.size());
  for (const Part& part : guard.key) {
    PartValue value = reader.read(part);
    if (value.status != Status::present) return value;
    key.fallbacks += value.alternative;
    key.values.push_back(std::move(value.text));
  }
  return key;
}

// The fingerprint's values, or the first part that rules it out.
std::variant<std::vector<std::string>, PartValue> read_fingerprint(const Guard& guard, const PartReader& reader,
                                                                   PathParameters parameters) {
  std::vector<std::string> values;
  values.reserve(guard.fingerprint.size());
  for (const Part& part : guard.fingerprint) {
    PartValue value = reader.read(part, parameters);
    if (value.status != Status::present && !value.is_absent()) return value;
    values.push_back(value.status == Status::present ? std::move(value.text) : "");
  }
  return values;
}

bool is_host(const Part& part) { return part.alternatives.front().source == Source::host; }

// Version 0.1 has no `host` part, and its starter file is today's without it.
core::Digest legacy_fingerprint_of(const Guard& guard, std::vector<std::string> values) {
  for (std::size_t i = values.size(); i-- > 0;) {
    if (is_host(guard.fingerprint[i])) values.erase(values.begin() + static_cast<std::ptrdiff_t>(i));
  }
  return core::fingerprint_of(values);
}

Outcome outcome_of(const PartValue& fault) {
  if (fault.status == Status::missing) return Outcome::key_missing;
  if (fault.status == Status::unverified || fault.status == Status::token_refused) return Outcome::unauthorized;
  return fault.status == Status::keys_unavailable ? Outcome::overloaded : Outcome::key_invalid;
}

bool skips_guard(Status status) { return status == Status::missing || status == Status::unverified; }

// Works out the keys of one request, guard by guard.
class KeyBuilder {
 public:
  KeyBuilder(const Request& request, const GuardMatches& matches, core::WallTime now)
      : request_{request}, matches_{matches}, rules_{*matches.rules}, now_{now} {}

  RequestKeys run() {
    for (const Match& match : matches_.guards) {
      if (!match.skipped) add_guard(match);
      if (keys_.problem) return {.problem = std::move(keys_.problem)};
    }
    return std::move(keys_);
  }

 private:
  void add_guard(const Match& match) {
    const Guard& guard = *match.guard;
    const Body* const body = guard.reads_body() ? &this->body() : nullptr;
    if (body != nullptr && body->too_large()) {
      refuse({.outcome = Outcome::too_large,
              .guard = &guard,
              .detail = "The request's body is over the limit once it is inflated."});
      return;
    }
    const PartReader reader{request_, body, matches_, match, now_};
    const auto fault = matches_.asks_for_token ? add_token(guard, reader) : add_claims(match, reader);
    if (!fault) return;
    if (skips_guard(fault->status) && guard.on_missing == OnMissing::pass && !matches_.asks_for_token) return;
    refuse({.outcome = outcome_of(*fault),
            .guard = &guard,
            .detail = fault->text,
            .retry_after = std::chrono::seconds{fault->status == Status::keys_unavailable ? 1 : 0},
            .label = read_label(guard.label, reader)});
  }

  void refuse(Problem problem) {
    if (problem.guard->policy.enforce || matches_.asks_for_token) {
      keys_.problem = std::move(problem);
    } else {
      keys_.unenforced.push_back(std::move(problem));
    }
  }

  // This and add_claims() return the part that is at fault, if one is.
  std::optional<PartValue> add_token(const Guard& guard, const PartReader& reader) {
    PartValue caller = reader.read(guard.caller);
    if (caller.status != Status::present) return caller;
    keys_.issued_token = issue_token(scope_of(rules_, guard, caller), now_);
    return std::nullopt;
  }

  std::optional<PartValue> add_claims(const Match& match, const PartReader& reader) {
    const Guard& guard = *match.guard;
    const auto key_or_fault = read_key(guard, reader);
    if (const auto* fault = std::get_if<PartValue>(&key_or_fault)) return *fault;
    const auto& key = std::get<KeyParts>(key_or_fault);
    runtime::ClaimRequest claim{.policy = guard.policy, .key = key.id(guard), .label = read_label(guard.label, reader)};

    if (guard.token_route) {
      const TokenCheck token = check_token(key.values.front(), scope_of(rules_, guard, key.caller), now_);
      if (!token.fault.empty()) {
        return PartValue{.status = Status::invalid,
                         .text = fmt::format("{} {}.", guard.key.front().spelled, token.fault)};
      }
      claim.policy.ttl = ttl_for_token(rules_, guard, token.expires - now_);
    }
    if (guard.policy.mode == Mode::replay) {
      auto values = read_fingerprint(guard, reader, PathParameters::counted);
      if (const auto* fault = std::get_if<PartValue>(&values)) return *fault;
      claim.fingerprint = core::fingerprint_of(std::get<0>(values));
      if (std::ranges::any_of(guard.fingerprint, is_host)) {
        claim.legacy_fingerprint = legacy_fingerprint_of(guard, std::move(std::get<0>(values)));
      }
    }
    auto legacy = differs_from_legacy(match) ? add_legacy_digests(claim, guard, key) : std::nullopt;
    if (guard.policy.receipts) move_receipt_to(claim, match);
    add(guard, std::move(claim));
    if (legacy) add(guard, std::move(*legacy));
    return std::nullopt;
  }

  // A request carries one receipt, which is that of its innermost guard with receipts.
  void move_receipt_to(runtime::ClaimRequest& claim, const Match& match) {
    for (runtime::ClaimRequest& outer : keys_.claims) outer.with_receipt = false;
    claim.with_receipt = true;
    keys_.receipt_pattern = static_cast<std::size_t>(match.pattern - match.guard->match.data());
  }

  void add(const Guard& guard, runtime::ClaimRequest claim) {
    keys_.claims.push_back(std::move(claim));
    keys_.guards.push_back(&guard);
  }

  [[nodiscard]] bool differs_from_legacy(const Match& match) const {
    const auto has_parameters = [](const PathSegment& segment) { return !segment.parameters.empty(); };
    return match.splits_slashes || (body_ && body_->differs_from_legacy()) ||
           std::ranges::any_of(matches_.path, has_parameters);
  }

  // Gives `claim` the fingerprint that version 0.1 makes of this request. If that version also makes another key,
  // this returns a claim for it.
  std::optional<runtime::ClaimRequest> add_legacy_digests(runtime::ClaimRequest& claim, const Guard& guard,
                                                          const KeyParts& key) {
    const auto match = legacy_match(guard, request_, matches_);
    if (!match) return std::nullopt;
    const Body body = Body::legacy(request_);
    const PartReader reader{request_, &body, matches_, *match, now_};
    const auto legacy_key = read_key(guard, reader);
    const auto values = read_fingerprint(guard, reader, PathParameters::ignored);
    if (legacy_key.index() != 0 || values.index() != 0) return std::nullopt;  // that version stores nothing for it

    if (guard.policy.mode == Mode::replay) claim.legacy_fingerprint = legacy_fingerprint_of(guard, std::get<0>(values));
    runtime::ClaimRequest legacy = claim;
    legacy.key = std::get<KeyParts>(legacy_key).id(guard);
    if (legacy.key == claim.key || !guard.policy.enforce) return std::nullopt;
    // A key that fell back to another alternative is shared by different requests, so it must not be made anew.
    const bool fell_back = std::get<KeyParts>(legacy_key).fallbacks != key.fallbacks;
    // Nor is one made that would have no receipt, and so stay unknown after a crash.
    legacy.kind = fell_back || guard.policy.receipts ? runtime::KeyKind::legacy_if_stored : runtime::KeyKind::legacy;
    if (legacy.legacy_fingerprint) legacy.fingerprint = *legacy.legacy_fingerprint;
    return legacy;
  }

  const Body& body() { return body_ ? *body_ : body_.emplace(request_, rules_.body_limit); }

  const Request& request_;
  const GuardMatches& matches_;
  const Rules& rules_;
  core::WallTime now_;
  std::optional<Body> body_;
  RequestKeys keys_;
};

}  // namespace

void mark_skipped(const Request& request, GuardMatches& matches, core::WallTime now) {
  for (Match& match : matches.guards) {
    if (match.guard->on_missing != OnMissing::pass || matches.asks_for_token) continue;
    const PartReader reader{request, nullptr, matches, match, now};
    const auto status_of = [&](const Part& part) {
      return part.reads_body() ? Status::present : reader.read(part).status;
    };
    Status status = status_of(match.guard->caller);
    for (const Part& part : match.guard->key) {
      if (status == Status::present) status = status_of(part);
    }
    match.skipped = skips_guard(status);
  }
}

RequestKeys identify(const Request& request, const GuardMatches& matches, core::WallTime now) {
  return KeyBuilder{request, matches, now}.run();
}

}  // namespace onceguard::http
