#include "http/passage.h"

#include <algorithm>
#include <utility>

#include "http/cors.h"
#include "http/judge.h"
#include "runtime/key_log.h"

namespace onceguard::http {
namespace {

core::Duration retry_after(Outcome outcome) { return std::chrono::seconds{outcome == Outcome::overloaded ? 1 : 0}; }

}  // namespace

Passage::Passage(std::shared_ptr<const Rules> rules, Request request, core::Log& log)
    : rules_{std::move(rules)}, request_{std::move(request)}, log_{log}, matches_{match_guards(*rules_, request_)} {
  mark_skipped(request_, matches_);
}

bool Passage::needs_whole_request() const { return std::ranges::any_of(matches_.guards, &Match::needs_whole_request); }

bool Passage::needs_whole_reply() const {
  return std::ranges::any_of(acquired_,
                             [&](std::size_t index) { return identity_.guards[index]->needs_whole_reply(); });
}

bool Passage::inflates_body() const {
  return std::ranges::any_of(matches_.guards, [](const Match& match) { return match.guard->reads_body(); }) &&
         content_encoding(request_.headers) != ContentEncoding::identity;
}

bool Passage::enforces() const {
  return std::ranges::any_of(matches_.guards, [](const Match& match) { return match.guard->terms.enforce; });
}

void Passage::refuse_body(Outcome outcome) {
  for (const Match& match : matches_.guards) {
    if (!match.needs_whole_request() || !(match.guard->terms.enforce || matches_.asks_for_token)) continue;
    answer_ = own_reply({.outcome = outcome, .guard = match.guard, .retry_after = retry_after(outcome)});
    return;
  }
  std::erase_if(matches_.guards, [&](const Match& match) {
    if (match.needs_whole_request()) waive(outcome, *match.guard, {}, {});
    return match.needs_whole_request();
  });
}

void Passage::waive(Outcome outcome, const Guard& guard, std::string_view key, std::string_view cause) {
  waived_.push_back(&guard);
  report(outcome, guard, key, 0, cause);
}

void Passage::identify() {
  if (!matches_.guards.empty()) identity_ = http::identify(request_, matches_);
}

void Passage::claim(runtime::Engine& engine, core::Task done) {
  for (const Problem& problem : identity_.waived) waive(problem.outcome, *problem.guard, {}, problem.detail);
  if (identity_.problem) answer_ = own_reply(*identity_.problem);
  if (!identity_.issued_token.empty()) {
    answer_ = token_reply(identity_.issued_token);
    allow_origin(answer_->headers, request_, rules_->cors_origins);
    log_.write({.level = core::Level::debug, .event = "token_issued", .guard = matches_.guards.front().guard->name});
  }
  if (identity_.demands.empty()) {
    done();
    return;
  }
  claims_ = std::make_shared<runtime::ClaimStack>(engine, std::move(identity_.demands));
  claims_->acquire([this, done = std::move(done)](const std::optional<runtime::ClaimStack::Refused>& refused) {
    on_claims(refused);
    done();
  });
}

void Passage::on_claims(const std::optional<runtime::ClaimStack::Refused>& refused) {
  for (const auto& [index, refusal] : claims_->waived()) {
    waive(refusal.outcome, *identity_.guards[index], claims_->demand(index).key, refusal.cause);
  }
  if (refused) refuse(*refused);
  for (const auto& held : claims_->held()) acquired_.push_back(held.demand);
}

void Passage::stop_waiting() {
  if (claims_) claims_->stop_waiting();
}

void Passage::refuse(const runtime::ClaimStack::Refused& refused) {
  const Guard& guard = *identity_.guards[refused.demand];
  const std::string& key = claims_->demand(refused.demand).key;
  auto answer = answer_to(refused.refusal, guard, key);
  if (const auto* problem = std::get_if<Problem>(&answer)) {
    answer_ = own_reply(*problem);
    return;
  }
  answer_ = std::move(std::get<Reply>(answer));
  allow_origin(answer_->headers, request_, rules_->cors_origins);
  report(Outcome::replayed, guard, key, answer_->status);
}

bool Passage::refuse_if_lapsed() {
  const auto lapsed = claims_ ? claims_->find_lapsed() : std::nullopt;
  if (lapsed) refuse(*lapsed);
  return lapsed.has_value();
}

void Passage::settle_each(runtime::ClaimStack::Judge judge, core::Task done) {
  if (claims_) {
    claims_->settle(std::move(judge), std::move(done));
  } else {
    done();
  }
}

void Passage::settle(unsigned status, const Headers& headers, std::optional<std::string_view> body, core::Task done) {
  const auto judge = [this, status, &headers, body](std::size_t index) {
    return settlement_for(*identity_.guards[index], status, headers, body, rules_->body_limit);
  };
  settle_each(judge, std::move(done));
}

void Passage::release(core::Task done) {
  settle_each([](std::size_t) { return runtime::Settlement{.verb = core::Verb::release}; }, std::move(done));
}

void Passage::abandon(core::Task done) {
  settle_each([](std::size_t) { return runtime::Settlement{.verb = core::Verb::abandon}; }, std::move(done));
}

void Passage::drop(core::Task done) {
  settle_each([this](std::size_t index) { return runtime::settlement_when_dropped(identity_.guards[index]->terms); },
              std::move(done));
}

const runtime::ClaimStack::Held& Passage::innermost() const {
  const auto& held = claims_->held();
  const auto is_current = [&](const auto& it) { return claims_->demand(it.demand).kind == runtime::KeyKind::current; };
  const auto found = std::find_if(held.rbegin(), held.rend(), is_current);
  return found != held.rend() ? *found : held.back();
}

std::string_view Passage::key_held_by(const Guard& guard) const {
  for (const std::size_t index : acquired_) {
    if (identity_.guards[index] == &guard) return claims_->demand(index).key;
  }
  return {};
}

Headers Passage::label(unsigned status, const Headers& headers) {
  if (matches_.guards.empty() && waived_.empty()) {
    log_.write({.level = core::Level::debug, .event = "request", .status = status});
    return headers;
  }
  for (const Match& match : matches_.guards) {
    if (std::ranges::find(waived_, match.guard) != waived_.end()) continue;
    const std::string_view key = key_held_by(*match.guard);
    report(key.empty() ? Outcome::unguarded : Outcome::executed, *match.guard, key, status);
  }
  Headers labelled;
  labelled.reserve(headers.lines().size() + Headers::room_for_our_own);
  for (const Header& header : headers) {
    if (!header.is(outcome_header)) labelled.add(header);
  }
  labelled.add(outcome_header, to_string(acquired_.empty() ? Outcome::unguarded : Outcome::executed));
  expose_our_headers(labelled, request_, rules_->cors_origins);
  return labelled;
}

Reply Passage::failure(Outcome outcome, std::string cause) {
  Problem problem{.outcome = outcome, .retry_after = retry_after(outcome), .cause = std::move(cause)};
  if (!matches_.guards.empty()) problem.guard = matches_.guards.back().guard;
  if (outcome == Outcome::unknown && acquired_.empty())
    problem.detail = "The service broke off, and may have done the work.";
  // The key to name is the one that an operator may have to resolve: the innermost replay key, if there is one.
  bool found_replay = false;
  for (const std::size_t index : acquired_) {
    const bool is_replay = identity_.guards[index]->terms.mode == Mode::replay;
    if ((found_replay && !is_replay) || claims_->demand(index).kind != runtime::KeyKind::current) continue;
    found_replay = is_replay;
    problem.guard = identity_.guards[index];
    problem.key = claims_->demand(index).key;
  }
  return own_reply(problem);
}

Reply Passage::own_reply(const Problem& problem) {
  Reply reply = reply_for(problem, *rules_);
  allow_origin(reply.headers, request_, rules_->cors_origins, Exposed::all);
  if (problem.guard != nullptr) {
    report(problem.outcome, *problem.guard, problem.key, reply.status,
           problem.cause.empty() ? problem.detail : problem.cause);
  } else {
    log_.write({.event = "request", .detail = problem.cause, .outcome = problem.outcome, .status = reply.status});
  }
  return reply;
}

void Passage::report(Outcome outcome, const Guard& guard, std::string_view key, unsigned status,
                     std::string_view cause) {
  log_.write({.level = runtime::level_of(outcome, guard.terms.enforce),
              .event = "request",
              .detail = cause,
              .guard = guard.name,
              .key = key,
              .outcome = outcome,
              .enforced = guard.terms.enforce,
              .status = status});
}

}  // namespace onceguard::http
