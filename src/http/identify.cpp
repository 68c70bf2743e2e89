#include "http/identify.h"

#include <fmt/format.h>

#include <variant>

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
          .ttl = guard.terms.ttl};
}

// A used token's key must outlast every request that could still pass the token's check.
core::Duration ttl_for_token(const Rules& rules, const Guard& guard, core::Duration token_life) {
  core::Duration ttl = std::max(guard.terms.ttl, token_life) + clock_allowance;
  for (const Guard& other : rules.guards) ttl += other.terms.wait;
  return std::min(ttl, 2 * core::longest_duration);
}

// The demand, or the first part that rules it out.
std::variant<runtime::Demand, PartValue> demand_of(const Rules& rules, const Guard& guard, const PartReader& reader,
                                                   core::WallTime now) {
  PartValue caller = reader.read(guard.caller);
  if (caller.status != Status::present) return caller;

  std::vector<std::string> values;
  values.reserve(std::max(guard.key.size(), guard.fingerprint.size()));
  for (const Part& part : guard.key) {
    PartValue value = reader.read(part);
    if (value.status != Status::present) return value;
    values.push_back(std::move(value.text));
  }
  runtime::Demand demand{
      .terms = guard.terms,
      .key = core::key_id(guard.name, {.text = caller.text, .alternative = caller.alternative}, values)};
  if (guard.token_route) {
    const TokenCheck token = check_token(values.front(), scope_of(rules, guard, caller), now);
    if (!token.fault.empty()) {
      return PartValue{.status = Status::invalid,
                       .text = fmt::format("{} {}.", guard.key.front().spelled, token.fault)};
    }
    demand.terms.ttl = ttl_for_token(rules, guard, token.expires - now);
  }
  if (guard.terms.mode != Mode::replay) return demand;

  values.clear();
  for (const Part& part : guard.fingerprint) {
    PartValue value = reader.read(part);
    if (value.status == Status::invalid) return value;
    values.push_back(value.status == Status::present ? std::move(value.text) : "");
  }
  demand.fingerprint = core::fingerprint_of(values);
  return demand;
}

Identity refused(const Guard& guard, const PartValue& fault) {
  return {.problem = Problem{.outcome = fault.status == Status::missing ? Outcome::key_missing : Outcome::key_invalid,
                             .guard = &guard,
                             .detail = fault.text}};
}

}  // namespace

void mark_skipped(const Request& request, Matches& matches, core::WallTime now) {
  for (Match& match : matches.guards) {
    if (match.guard->on_missing != OnMissing::pass || matches.asks_for_token) continue;
    const PartReader reader{request, matches, match, now};
    const auto status_of = [&](const Part& part) {
      return part.reads_body() ? Status::present : reader.read(part).status;
    };
    Status status = status_of(match.guard->caller);
    for (const Part& part : match.guard->key) {
      if (status == Status::present) status = status_of(part);
    }
    match.skipped = status == Status::missing;
  }
}

Identity identify(const Request& request, const Matches& matches, core::WallTime now) {
  Identity identity;
  for (const Match& match : matches.guards) {
    if (match.skipped) continue;
    const Guard& guard = *match.guard;
    const PartReader reader{request, matches, match, now};
    if (matches.asks_for_token) {
      const PartValue caller = reader.read(guard.caller);
      if (caller.status != Status::present) return refused(guard, caller);
      return {.issued_token = issue_token(scope_of(*matches.rules, guard, caller), now)};
    }
    auto result = demand_of(*matches.rules, guard, reader, now);
    if (auto* demand = std::get_if<runtime::Demand>(&result)) {
      identity.demands.push_back(std::move(*demand));
      identity.guards.push_back(&guard);
    } else if (const auto& fault = std::get<PartValue>(result);
               fault.status != Status::missing || guard.on_missing == OnMissing::reject) {
      if (guard.terms.enforce) return refused(guard, fault);
      identity.waived.push_back(*refused(guard, fault).problem);
    }
  }
  return identity;
}

}  // namespace onceguard::http
