#include "runtime/decide.h"

#include <gtest/gtest.h>

#include "support/operations.h"

namespace onceguard::runtime {
namespace {

using enum core::Verb;
using enum Progress;

struct Row {
  const char* name;
  WorkReport report;
  core::Verb lock, window, replay;
  Outcome outcome;
};

WorkReport answer(unsigned status, bool status_listed = false, bool content_listed = false) {
  return {answered, Failure::none, status, status_listed, content_listed};
}

TEST(Decide, FollowsTheTable) {
  const std::vector<Row> table{
      {"no connection",
       {not_sent, Failure::connection_failed},
       release,
       release,
       release,
       Outcome::upstream_unreachable},
      {"no room", {not_sent, Failure::overloaded}, release, release, release, Outcome::overloaded},
      {"half a request", {partly_sent}, release, release, release, Outcome::unknown},
      {"broke off", {maybe_sent, Failure::connection_failed}, abandon, abandon, abandon, Outcome::unknown},
      {"outlasted max_hold", {maybe_sent}, abandon, abandon, abandon, Outcome::unknown},
      {"timed out", {maybe_sent, Failure::timed_out}, abandon, abandon, abandon, Outcome::upstream_timeout},
      {"an exception", {threw}, release, complete, abandon, Outcome::executed},
      {"a value", answer(0), complete, complete, complete, Outcome::executed},
      {"a value that means not done", answer(0, false, true), release, release, release, Outcome::executed},
      {"201", answer(201), complete, complete, complete, Outcome::executed},
      {"200 that says fail", answer(200, false, true), release, release, release, Outcome::executed},
      {"302", answer(302), complete, complete, complete, Outcome::executed},
      {"307", answer(307), release, release, release, Outcome::executed},
      {"308", answer(308), release, release, release, Outcome::executed},
      {"402, not listed", answer(402), complete, complete, complete, Outcome::executed},
      {"422, listed", answer(422, true), release, release, release, Outcome::executed},
      {"501", answer(501), complete, complete, complete, Outcome::executed},
      {"502", answer(502), complete, complete, abandon, Outcome::executed},
      {"503", answer(503), complete, complete, abandon, Outcome::executed},
      {"503 whose body is listed", answer(503, false, true), release, release, abandon, Outcome::executed},
      {"503, listed", answer(503, true), release, release, release, Outcome::executed},
      {"504", answer(504), complete, complete, abandon, Outcome::executed},
      {"505", answer(505), complete, complete, complete, Outcome::executed},
  };
  for (const Row& row : table) {
    SCOPED_TRACE(row.name);
    for (const auto& [mode, verb] :
         {std::pair{Mode::lock, row.lock}, {Mode::window, row.window}, {Mode::replay, row.replay}}) {
      const Decision decision = decide(row.report, {.mode = mode});
      EXPECT_EQ(decision.verb, verb) << core::name_of(mode);
      EXPECT_EQ(to_string(decision.outcome), to_string(row.outcome));
    }
  }
}

TEST(Decide, FreesAKeyAfterAnExceptionOnlyIfTheGuardSaysSo) {
  for (const Mode mode : {Mode::window, Mode::replay}) {
    EXPECT_EQ(decide({threw}, {.mode = mode, .release_on_exception = true}).verb, release);
    EXPECT_EQ(decide({maybe_sent}, {.mode = mode, .release_on_exception = true}).verb, abandon);
  }
}

}  // namespace
}  // namespace onceguard::runtime
