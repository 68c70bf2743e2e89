#include "runtime/decide.h"

namespace onceguard::runtime {
namespace {

using enum core::Verb;

core::Verb verb_for_answer(const WorkReport& report, Mode mode) {
  // A 307 or 308 asks for the same request again, at another address.
  if (report.status == 307 || report.status == 308 || report.status_in_release_on) return release;
  // A 502, 503 or 504 may come from a proxy that lost the real reply, so its content proves nothing.
  if (mode == Mode::replay && report.status >= 502 && report.status <= 504) return abandon;
  return report.content_in_release_on ? release : complete;
}

core::Verb verb_for_exception(const core::ClaimPolicy& policy) {
  if (policy.mode == Mode::lock || policy.release_on_exception) return release;
  return policy.mode == Mode::window ? complete : abandon;
}

Outcome outcome_for(Failure failure, Outcome otherwise) {
  if (failure == Failure::overloaded) return Outcome::overloaded;
  return failure == Failure::timed_out ? Outcome::upstream_timeout : otherwise;
}

}  // namespace

Decision decide(const WorkReport& report, const core::ClaimPolicy& policy) {
  switch (report.progress) {
    case Progress::not_sent: return {release, outcome_for(report.failure, Outcome::upstream_unreachable)};
    case Progress::partly_sent: return {release, outcome_for(report.failure, Outcome::unknown)};
    case Progress::maybe_sent: return {abandon, outcome_for(report.failure, Outcome::unknown)};
    case Progress::threw: return {verb_for_exception(policy), Outcome::executed};
    case Progress::answered: return {verb_for_answer(report, policy.mode), Outcome::executed};
  }
  return {};
}

}  // namespace onceguard::runtime
