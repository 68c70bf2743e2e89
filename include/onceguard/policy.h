#pragma once

#include <map>

#include "onceguard/guard.h"

namespace onceguard {

using HeaderList = std::vector<std::pair<std::string, std::string>>;

/// The pieces that replace those of one of Onceguard's own replies.
struct CustomReply {
  std::optional<unsigned> status{};
  HeaderList headers{};
  std::optional<std::string> body{};
};

/// A guard of the gateway's file, with the same spellings: docs/configuration.md. What is left empty has its default.
struct HttpGuard {
  GuardSettings settings{};
  std::vector<std::string> match{};  ///< By default: GET, HEAD, POST, PUT, PATCH and DELETE, on any path.
  std::vector<std::string> except{};
  std::string caller{};  ///< Required.
  std::vector<std::string> key{};
  std::vector<std::string> fingerprint{};
  std::vector<std::string> ignore{};
  std::optional<std::vector<std::string>> release_on{};
  std::map<std::string, CustomReply> replies{};
  std::string token_route{};
  std::vector<std::string> hosts{};
  bool replay_cookies = false;
};

/// The rest of that file, as far as it applies to a handler.
struct PolicySettings {
  std::vector<HttpGuard> guards{};
  std::string secret{};
  std::string jwt_secret{};
  std::string jwt_public_key{};  ///< The name of a PEM file.
  std::vector<std::string> trusted_proxies{};
  std::vector<std::string> cors_origins{};
  std::size_t body_limit = 16 << 20;
  std::chrono::milliseconds jwt_leeway{60'000};
};

namespace detail {
struct HttpPolicy;
class HttpCall;
}  // namespace detail

/// The guards for HTTP handlers: see <onceguard/httplib.h> and <onceguard/beast.h>. Any thread may use one.
class ONCEGUARD_API Policy {
 public:
  /// Both throw std::invalid_argument, with a line for each bad setting.
  Policy(Store store, const PolicySettings& settings);
  /// Reads a gateway's file, less the settings of the gateway's own process, such as `upstream` and `store`.
  static Policy load(Store store, const std::string& file);

 private:
  friend class detail::HttpCall;
  explicit Policy(std::shared_ptr<const detail::HttpPolicy> policy) : policy_{std::move(policy)} {}
  std::shared_ptr<const detail::HttpPolicy> policy_;
};

namespace detail {

struct HttpRequest {
  std::string method, target, body, peer_ip;
  HeaderList headers{};
  std::vector<std::array<std::string, 4>> fields{};  // in place of a multipart body: name, content, file name, type
};

struct HttpReply {
  unsigned status = 0;
  HeaderList headers{};
  std::optional<std::string> body{};  // none if it is streamed
  bool has_length = true;             // false for a replayed HEAD reply that was stored without its body
};

// One request's way through a policy. Destroying it ends its wait, or drops its claims. With a `done`, nothing blocks.
class ONCEGUARD_API HttpCall {
 public:
  HttpCall(const Policy& policy, HttpRequest request);

  void admit(Done done = {});
  [[nodiscard]] const std::optional<HttpReply>& answer() const;  // set if the handler must not run
  HeaderList start_work();                                       // all the headers of the handler's request
  HeaderList finish(HttpReply reply, Done done = {});            // the headers to add to the handler's reply

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace detail
}  // namespace onceguard
