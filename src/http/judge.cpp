#include "http/judge.h"

#include <algorithm>

#include "http/stored_reply.h"

namespace onceguard::http {
namespace {

Cookies cookies_of(const Guard& guard) { return guard.replay_cookies ? Cookies::kept : Cookies::dropped; }

bool body_releases(const Guard& guard, const Headers& headers, std::string_view body, std::size_t inflate_limit) {
  if (std::ranges::none_of(guard.release_on, &ReleaseRule::reads_body)) return false;
  Inflated inflated;
  if (const ContentEncoding encoding = content_encoding(headers); encoding != ContentEncoding::identity) {
    inflated = inflate_body(body, encoding, inflate_limit);
    if (inflated.status != Inflated::Status::ok) return false;  // what cannot be read proves nothing
    body = inflated.bytes;
  }
  return std::ranges::any_of(guard.release_on, [&](const ReleaseRule& rule) { return rule.matches_body(body); });
}

}  // namespace

runtime::Settlement settlement_for(const Guard& guard, unsigned status, const Headers& headers,
                                   std::optional<std::string_view> body, std::size_t inflate_limit) {
  const auto any_rule = [&](auto matches) { return std::ranges::any_of(guard.release_on, matches); };
  // A 307 or 308 asks for the same request again, at another address.
  if (status == 307 || status == 308 || any_rule([&](const ReleaseRule& rule) { return rule.matches_status(status); }))
    return {.verb = core::Verb::release};

  // These may come from a proxy that lost the real reply, so their bodies say nothing about the work.
  const bool replay = guard.terms.mode == Mode::replay;
  if (replay && status >= 502 && status <= 504) return {.verb = core::Verb::abandon};

  if (any_rule([&](const ReleaseRule& rule) { return rule.matches_headers(headers); }) ||
      (body && body_releases(guard, headers, *body, inflate_limit))) {
    return {.verb = core::Verb::release};
  }
  if (!replay || !body) return {.verb = core::Verb::complete};
  return {.verb = core::Verb::complete,
          .reply = std::make_shared<std::string>(encode_reply(status, headers, *body, cookies_of(guard)))};
}

std::variant<Reply, Problem> answer_to(const runtime::Refusal& refusal, const Guard& guard, const std::string& key) {
  Problem problem{.outcome = refusal.outcome,
                  .guard = &guard,
                  .key = key,
                  .retry_after = refusal.retry_after,
                  .cause = refusal.cause};
  if (refusal.outcome != Outcome::replayed) return problem;

  auto reply = decode_reply(refusal.reply, cookies_of(guard));
  if (!reply) {
    problem.outcome = Outcome::reply_unavailable;
    problem.cause = "the stored reply is not an HTTP reply of a known format";
    return problem;
  }
  reply->headers.add("Idempotent-Replayed", "true");
  reply->headers.add(outcome_header, to_string(Outcome::replayed));
  return std::move(*reply);
}

}  // namespace onceguard::http
