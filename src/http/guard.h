#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/claim_policy.h"
#include "core/units.h"
#include "http/body/body.h"
#include "http/ip.h"
#include "http/jwt/verifier.h"
#include "http/part.h"
#include "http/pattern.h"
#include "http/release_rule.h"
#include "onceguard/basics.h"

namespace onceguard::http {

// The pieces that replace those of one of our own replies.
struct CustomReply {
  std::optional<unsigned> status;
  Headers headers;
  std::optional<std::string> body;
};

struct CustomReplies {
  std::map<Outcome, CustomReply> by_outcome;
  std::optional<CustomReply> repeat;
  std::optional<CustomReply> fallback;

  // The closest entry, or null.
  [[nodiscard]] const CustomReply* find(Outcome outcome) const;
};

struct Guard {
  std::string name;
  std::vector<Pattern> match;
  std::vector<Pattern> except;
  std::vector<std::string> hosts;  // empty for any
  core::ClaimPolicy policy;
  Part caller;
  std::vector<Part> key;
  std::vector<Part> fingerprint;
  std::vector<Part> label;
  IgnoredFields ignored;
  std::vector<ReleaseRule> release_on;
  bool replay_cookies = false;
  OnMissing on_missing = OnMissing::reject;
  std::optional<std::string> message;
  CustomReplies replies;
  std::optional<Pattern> token_route;

  // Whether the caller, the key or the fingerprint has a part with this source.
  [[nodiscard]] bool uses(Source source) const;
  [[nodiscard]] bool reads_body() const;
  // False only for a lock that reads no body, whose requests can stream.
  [[nodiscard]] bool needs_whole_request() const;
  // True if the reply has to be stored, or tested against `release_on`.
  [[nodiscard]] bool needs_whole_reply() const;
};

// All that decides what happens to a request, apart from the store.
struct Rules {
  std::vector<Guard> guards;
  CustomReplies replies;
  std::string secret;
  std::shared_ptr<const JwtVerifier> jwt;
  core::Duration jwt_leeway = std::chrono::seconds{60};
  std::size_t body_limit = 16 * core::mib;  // `limits.body`, which also bounds what is inflated
  std::vector<IpRange> trusted_proxies;
  std::vector<std::string> cors_origins;
};

}  // namespace onceguard::http
