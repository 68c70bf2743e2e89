#pragma once

// For guarding the handlers of any HTTP framework. examples/library/poco_server.cpp is a whole adapter.

#include <array>
#include <utility>
#include <vector>

#include "onceguard/claim.h"

namespace onceguard {

class Policy;

using HeaderList = std::vector<std::pair<std::string, std::string>>;

namespace adapter {

/// A whole request, as close to its bytes on the wire as the framework allows.
struct Request {
  std::string method;

  /// The path and the query, not decoded.
  std::string target;

  std::string body;
  std::string peer_ip;
  HeaderList headers{};

  /// Only for a framework that does not keep a multipart body: each field's name, content, file name and type.
  std::vector<std::array<std::string, 4>> fields{};

  /// Ends a guard's `wait`, for a client that has left. The request then gets `in_progress`.
  std::stop_token stop_wait{};
};

struct Reply {
  unsigned status = 0;
  HeaderList headers{};

  /// Leave it out for a reply that is streamed. Its repeats then get `reply_unavailable`.
  std::optional<std::string> body{};

  /// False for a replay to a HEAD request, whose length is not known.
  bool has_length = true;
};

/// One request to a guarded handler. Call admit(). If there is then an answer(), send that. Otherwise call
/// start_work(), the handler and finish(), and send the answer() if there is one now, or else the handler's reply.
///
/// One thread at a time uses it. A step out of that order throws std::logic_error. Destroying it before start_work()
/// ends its wait and frees its keys. Destroying it between start_work() and finish() counts as an exception of the
/// work.
class ONCEGUARD_API Call {
 public:
  /// With this, a step does not block. It is called on the store's thread when the step is over, and must be quick.
  using Done = std::function<void()>;

  Call(const Policy& policy, Request request);

  /// Claims the request's keys. With `done`, the destructor does not block either.
  void admit(Done done = {});

  /// A refusal or a replay, which always has a body.
  [[nodiscard]] const std::optional<Reply>& answer() const;

  /// Returns the headers to give the handler, in place of all the request's own. Under `on_unknown = retry`,
  /// a retry has `Onceguard-Retry: true` among them.
  HeaderList start_work();

  /// As Claim::stop_token(), for all of the request's claims.
  [[nodiscard]] const std::stop_token& stop_token() const;

  /// Settles the keys. Returns the headers to add to the handler's reply, which must not be sent before this is over.
  HeaderList finish(Reply reply, Done done = {});

  /// Once finish() is over: the worst among the request's claims.
  [[nodiscard]] SettlementState settlement() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

/// Calls a handler, with the stop token as its last argument if it needs one more.
template <class Handler, class... Args>
decltype(auto) invoke_handler(const Call& call, Handler&& handler, Args&&... args) {
  if constexpr (std::is_invocable_v<Handler&, Args...>) {
    return handler(std::forward<Args>(args)...);
  } else {
    return handler(std::forward<Args>(args)..., call.stop_token());
  }
}

}  // namespace adapter
}  // namespace onceguard
