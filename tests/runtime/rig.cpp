#include "runtime/rig.h"

#include <sstream>

namespace onceguard::runtime {

using namespace std::chrono_literals;

void Wire::send(core::Operation operation, AnswerHandler handler) {
  sent.push_back(operation);
  core::Answer answer{.error = "the store is away"};
  if (fault == Fault::loses_answers) answer.in_doubt_until = loop_.now() + doubt;
  answer.overloaded = fault == Fault::overloaded;
  if (fault == Fault::refuses || answer.overloaded) {
    loop_.post([handler = std::move(handler), answer] { handler(answer); });
    return;
  }
  store_.send(std::move(operation), [this, handler = std::move(handler), answer](const core::Answer& real) {
    loop_.after(answer_delay, [handler, given = answer.in_doubt_until ? answer : real] { handler(given); });
  });
}

void Wire::watch(const std::string& key, core::Task wake) {
  ++watches;
  store_.watch(key, std::move(wake));
}

void Wire::unwatch(const std::string& key) {
  --watches;
  store_.unwatch(key);
}

std::vector<std::string> Wire::take_sent() {
  std::vector<std::string> lines;
  for (const core::Operation& operation : std::exchange(sent, {})) {
    lines.push_back((std::ostringstream{} << operation.verb << ' ' << operation.key).str());
  }
  return lines;
}

std::string_view Attempt::state() const {
  if (answers == 0) return "pending";
  if (answers > 1) return "answered twice";
  return refused ? to_string(refused->refusal.outcome) : "acquired";
}

Demand demand(std::string key, Mode mode, core::Duration wait) {
  return {.terms = {.mode = mode, .ttl = 1h, .lease = 9s, .max_hold = 1min, .wait = wait}, .key = std::move(key)};
}

Attempt& Rig::attempt(std::vector<Demand> demands) {
  Attempt& attempt = attempts_.emplace_back();
  attempt.stack = std::make_shared<ClaimStack>(engine, std::move(demands));
  attempt.stack->acquire([&attempt](std::optional<ClaimStack::Refused> refused) {
    ++attempt.answers;
    attempt.refused = std::move(refused);
  });
  loop.run_due();
  return attempt;
}

void Rig::settle(Attempt& attempt, core::Verb verb, const core::SharedBytes& reply) {
  attempt.stack->settle([verb, reply](std::size_t) { return Settlement{verb, reply}; }, [] {});
  loop.run_due();
}

core::Verdict Rig::rival(const Demand& demand, core::Verb verb, core::SharedBytes reply) {
  core::Operation claim = testing::claim_by('r', demand.terms.mode, demand.key);
  claim.owner.back() = 'r';
  claim.lease = demand.terms.lease;
  claim.ttl = demand.terms.ttl;
  const core::Verdict verdict = table.apply(testing::then(claim, verb, std::move(reply))).verdict;
  loop.run_due();
  return verdict;
}

}  // namespace onceguard::runtime
