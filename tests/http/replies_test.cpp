#include <gmock/gmock.h>

#include "http/judge.h"
#include "http/requests.h"
#include "http/stored_reply.h"
#include "support/refusal_of.h"

namespace onceguard::http {
namespace {

using namespace std::literals;
using core::Verb;
using ::testing::HasSubstr;
using ::testing::Not;

ReleaseRule rule(std::string_view text) { return ReleaseRule{text}; }

Guard releasing(Mode mode, const Texts& rules) {
  Guard guard{.terms = {.mode = mode}};
  for (const auto text : rules) guard.release_on.push_back(rule(text));
  return guard;
}

TEST(ReleaseRules, NameAStatusOrAClass) {
  for (const unsigned status : {200U, 399U, 400U, 409U, 499U, 500U}) {
    EXPECT_EQ(rule("409").matches_status(status), status == 409);
    EXPECT_EQ(rule(" 4XX ").matches_status(status), status / 100 == 4);
    EXPECT_FALSE(rule("json.a == 1").matches_status(status));
  }
  EXPECT_FALSE(rule("4xx").matches_body("400"));
}

TEST(ReleaseRules, TestAJsonField) {
  struct Case {
    std::string_view rule;
    Texts match, miss;
  };
  const std::vector<Case> cases{
      {"json.code != 200",
       {R"({"code":500})", R"({"code":"E1"})", R"({"code":0})"},
       {R"({"code":200})", R"({"code":"200"})", R"({"code":2e2})", R"({"code":null})", R"({"code":500,"code":200})",
        R"({"data":{"code":500}})", R"({"code":500)", "{}", "<html>", ""}},
      {"JSON.ok==False", {R"({"ok":false})"}, {R"({"ok":true})", R"({"ok":0})", R"({"ok":null})", "{}"}},
      {"json.r.0.s == failed", {R"({"r":[{"s":"failed"}]})"}, {R"({"r":[{"s":"Failed"}]})"}},
      {R"(json.s == "a != b")", {R"({"s":"a != b"})"}, {R"({"s":"a"})"}},
      {"json.s == '4xx'", {R"({"s":"4xx"})"}, {R"({"s":400})"}},
      {"json.error != null", {R"({"error":"no"})", R"({"error":{"a":1}})"}, {R"({"error":null})", "{}"}},
      {"json.errors != []", {R"({"errors":[1]})"}, {R"({"errors":[]})", "{}"}},
      {"json.id == null", {R"({"id":null})"}, {R"({"id":1})", "{}"}},
  };
  for (const Case& c : cases) {
    for (const auto body : c.match) EXPECT_TRUE(rule(c.rule).matches_body(body)) << c.rule << " on " << body;
    for (const auto body : c.miss) EXPECT_FALSE(rule(c.rule).matches_body(body)) << c.rule << " on " << body;
  }
}

TEST(ReleaseRules, AreRefusedWithAMend) {
  for (const char* text :
       {"", "199", "600", "1xx", "6xx", "40x", "400-499", "code != 200", "json.code", "json.code = 200",
        "json.code >= 400", "json.code !=", "json.code !== 200", "json.a == 1 && json.b == 2", "json.a == \"open",
        "json.code != 0,200", "json.code != [0, 200]", "json.code != [200]", "json.code != 2xx"}) {
    EXPECT_THAT(testing::refusal_of(rule, text), HasSubstr("write one like 409")) << text;
  }
}

TEST(Settlement, FollowsTheReply) {
  struct Case {
    Mode mode;
    Texts release_on;
    unsigned status;
    Verb verb;
  };
  const std::vector<Case> cases{
      {Mode::lock, {}, 502, Verb::complete},
      {Mode::window, {"4xx"}, 404, Verb::release},
      {Mode::window, {"4xx"}, 503, Verb::complete},
      {Mode::window, {"4xx", "json.code != 200"}, 200, Verb::release},
      {Mode::replay, {"4xx"}, 422, Verb::release},
      {Mode::replay, {}, 422, Verb::complete},
      {Mode::replay, {"4xx"}, 501, Verb::complete},
      {Mode::replay, {"4xx"}, 502, Verb::abandon},
      {Mode::replay, {"503"}, 503, Verb::release},
      {Mode::replay, {"503"}, 504, Verb::abandon},
      {Mode::replay, {"5xx"}, 504, Verb::release},
      {Mode::replay, {"4xx"}, 505, Verb::complete},
      {Mode::replay, {"json.code != 200"}, 500, Verb::release},
      {Mode::replay, {"json.code != 200"}, 503, Verb::abandon},
  };
  for (const Case& c : cases) {
    SCOPED_TRACE(::testing::PrintToString(c.release_on) + " on " + std::to_string(c.status));
    const auto settlement = settlement_for(releasing(c.mode, c.release_on), c.status, {}, R"({"code":500})");
    EXPECT_EQ(settlement.verb, c.verb);
    EXPECT_EQ(settlement.reply != nullptr, c.mode == Mode::replay && c.verb == Verb::complete);
  }
}

TEST(Settlement, OfAReplyTooLargeToHoldKeepsTheKeyWithoutIt) {
  const Guard guard = releasing(Mode::replay, {"4xx", "json.code != 200"});
  EXPECT_EQ(settlement_for(guard, 200, {}, std::nullopt).verb, Verb::complete);
  EXPECT_EQ(settlement_for(guard, 200, {}, std::nullopt).reply, nullptr);
  EXPECT_EQ(settlement_for(guard, 400, {}, std::nullopt).verb, Verb::release);
}

TEST(Settlement, NeedsTheWholeReplyToStoreOrTestIt) {
  EXPECT_TRUE(releasing(Mode::replay, {}).needs_whole_reply());
  EXPECT_TRUE(releasing(Mode::window, {"json.ok == false"}).needs_whole_reply());
  EXPECT_FALSE(releasing(Mode::window, {"4xx"}).needs_whole_reply());
}

TEST(Answers, ReplayTheFirstReply) {
  const Guard guard = releasing(Mode::replay, {});
  const auto settlement = settlement_for(guard, 201, headers_of({"Location: /7", "Set-Cookie: s=1"}), "made");
  const auto reply =
      std::get<Reply>(answer_to({.outcome = Outcome::replayed, .reply = settlement.reply}, guard, "g:1"));
  EXPECT_EQ(reply.status, 201U);
  EXPECT_EQ(reply.headers.lines(), "Location: /7\r\nIdempotent-Replayed: true\r\nOnceguard-Outcome: replayed\r\n");
  EXPECT_EQ(reply.content(), "made");
}

TEST(Answers, ToAStoredValueThatIsNoReplySayThatItIsUnavailable) {
  const runtime::Refusal refusal{.outcome = Outcome::replayed, .reply = std::make_shared<std::string>("42")};
  EXPECT_EQ(std::get<Problem>(answer_to(refusal, {}, "g:1")).outcome, Outcome::reply_unavailable);
}

TEST(OwnReplies, AreProblemDocuments) {
  const Guard guard{.message = "重复\"提交"};
  const runtime::Refusal refusal{.outcome = Outcome::in_progress, .retry_after = 1001ms, .cause = "for the log"};
  const Reply reply = reply_for(std::get<Problem>(answer_to(refusal, guard, "g:1")), {});
  EXPECT_EQ(reply.body,
            R"({"title":"Request in progress","status":409,"detail":"重复\"提交","code":"in_progress","key":"g:1",)"
            R"("error":{"code":"in_progress","message":"重复\"提交"}})");
  EXPECT_EQ(reply.headers.find("Content-Type"), "application/problem+json");
  EXPECT_EQ(reply.headers.find("Retry-After"), "2");
}

TEST(OwnReplies, HaveTheStatusOfTheirOutcome) {
  using enum Outcome;
  const Guard guard{.message = "once is enough"};
  const std::vector<std::pair<Outcome, unsigned>> cases{
      {in_progress, 409},         {duplicate, 409},         {mismatch, 422},    {unknown, 502},
      {reply_unavailable, 410},   {key_missing, 400},       {key_invalid, 400}, {too_large, 413},
      {unauthorized, 401},        {store_unavailable, 503}, {overloaded, 503},  {upstream_timeout, 504},
      {upstream_unreachable, 502}};
  for (const auto& [outcome, status] : cases) {
    const Reply reply = reply_for({.outcome = outcome, .guard = &guard}, {});
    EXPECT_EQ(reply.status, status) << to_string(outcome);
    EXPECT_EQ(reply.headers.find("Onceguard-Outcome"), to_string(outcome));
    EXPECT_EQ(reply.body.find("once is enough") != std::string::npos, status == 409) << reply.body;
    EXPECT_THAT(reply.body, Not(HasSubstr("\"key\"")));
  }
}

TEST(OwnReplies, HaveNoOutcomeWhereNoGuardMatched) {
  const Rules rules{.replies = {.fallback = CustomReply{.status = 200}}};
  for (const Reply& reply :
       {reply_for({.outcome = Outcome::upstream_unreachable}, rules), protocol_error(502, "bad_reply", "It broke.")}) {
    EXPECT_EQ(reply.status, 502U);
    EXPECT_EQ(reply.headers.find("Content-Type"), "application/problem+json");
    EXPECT_FALSE(reply.headers.find("Onceguard-Outcome"));
  }
}

TEST(CustomReplies, ReplaceOnlyThePiecesThatTheyName) {
  Guard guard;
  const Problem problem{.outcome = Outcome::duplicate, .guard = &guard, .retry_after = 3s};
  guard.replies.repeat = {.status = 429};
  EXPECT_EQ(reply_for(problem, {}).status, 429U);
  EXPECT_THAT(reply_for(problem, {}).body, HasSubstr("\"status\":429"));

  guard.replies.repeat = {.headers = headers_of({"content-type: text/plain", "Retry-After: 9"}), .body = " no\n"};
  const Reply reply = reply_for(problem, {});
  EXPECT_EQ(reply.status, 409U);
  EXPECT_EQ(reply.body, " no\n");
  EXPECT_EQ(
      reply.headers.lines(),
      "content-type: text/plain\r\nRetry-After: 9\r\nCache-Control: no-store\r\nOnceguard-Outcome: duplicate\r\n");
}

TEST(CustomReplies, TakeTheClosestEntryAndTheGuardsFirst) {
  Guard guard;
  Rules rules;
  const auto status_of = [&](Outcome outcome) {
    return reply_for({.outcome = outcome, .guard = &guard}, rules).status;
  };
  for (const auto& [replies, base] : {std::pair{&rules.replies, 200U}, std::pair{&guard.replies, 300U}}) {
    replies->fallback = {.status = base};
    EXPECT_EQ(status_of(Outcome::duplicate), base);
    replies->repeat = {.status = base + 1};
    replies->by_outcome[Outcome::duplicate] = {.status = base + 2};
    EXPECT_EQ(status_of(Outcome::mismatch), base);
    EXPECT_EQ(status_of(Outcome::in_progress), base + 1);
    EXPECT_EQ(status_of(Outcome::duplicate), base + 2);
  }
}

}  // namespace
}  // namespace onceguard::http
