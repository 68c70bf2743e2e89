#pragma once

#include <deque>
#include <functional>
#include <string>
#include <variant>
#include <vector>

#include "core/store_session.h"
#include "stores/redis/connection.h"

namespace onceguard::stores::redis {

// One operation, from send() until it is answered.
struct ScriptCall {
  core::Operation operation;
  core::StoreSession::AnswerHandler handler;
  core::Instant began;
  int redirects = 0;
  bool asking = false;                   // a cluster node has sent it on, for a slot that is moving
  std::uint64_t transferred_before = 0;  // by its connection, when it was written

  void fail_as_overloaded(std::string why) const { handler({.error = std::move(why), .overloaded = true}); }
  void fail(std::string why, std::optional<core::Instant> in_doubt_until = std::nullopt) const {
    handler({.error = std::move(why), .in_doubt_until = in_doubt_until});
  }
};

// Runs calls of the transition script on one connection.
class ScriptPipeline final : Connection::Observer {
 public:
  class Owner {
   public:
    virtual ~Owner() = default;
    virtual void on_ready(ScriptPipeline& pipeline) = 0;
    virtual void on_down(ScriptPipeline& pipeline, bool is_new_failure) = 0;
    // For each answer of the script, before its handler gets it.
    virtual void on_answer(const core::Operation& operation, core::Verdict verdict) = 0;
    // For MOVED and ASK. If it returns true, it has taken the call.
    virtual bool redirect(ScriptCall& call, Reply error, const core::Address& from) = 0;
  };

  // It gets an empty reply if the connection is lost.
  using ReplyHandler = std::function<void(Reply)>;

  ScriptPipeline(const RedisUrl& url, const core::Address& address, net::EventLoop& loop, Owner& owner)
      : url_{url}, loop_{loop}, owner_{owner}, connection_{url, address, Connection::Peer::server, loop, *this} {}

  [[nodiscard]] bool ready() const { return connection_.ready(); }
  [[nodiscard]] bool idle() const { return unsent_.empty() && sent_.empty() && queued_claims_.empty(); }
  [[nodiscard]] const std::string& why_down() const { return why_down_; }
  // The error for a new call, if it can take none just now.
  [[nodiscard]] std::optional<core::Answer> refusal() const;

  // Only when it has no refusal().
  void send(ScriptCall call);
  // Only when ready().
  void command(std::span<const std::string_view> words, ReplyHandler handler);
  void command(std::initializer_list<std::string_view> words, ReplyHandler handler) {
    command(std::span{words}, std::move(handler));
  }

 private:
  enum class Script : std::uint8_t { by_hash, in_full };
  struct UnconfirmedClaim {
    ScriptCall call;
    core::Answer answer;
  };

  void on_ready() override;
  void on_reply(Reply reply) override;
  void on_down(const std::string& why) override;

  void write(ScriptCall call, Script script);
  void on_call_reply(ScriptCall call, Reply reply);
  [[nodiscard]] bool has_room_for_claim() const;
  void write_queued_claims();
  void on_error(ScriptCall call, Reply error);
  void await_replicas();
  void fail_in_doubt(const ScriptCall& call, std::string why) const;

  const RedisUrl& url_;
  net::EventLoop& loop_;
  Owner& owner_;
  std::deque<ScriptCall> unsent_;  // waiting for the connection that is being made
  std::deque<std::variant<ScriptCall, ReplyHandler>> sent_;
  // Any replay claim may bring back a large reply, so only a few are sent at once.
  std::deque<ScriptCall> queued_claims_;
  std::size_t claims_sent_ = 0;
  std::size_t recent_reply_size_ = 0;
  std::vector<UnconfirmedClaim> unconfirmed_;  // claims that the next WAIT will cover
  bool awaiting_replicas_ = false;
  std::string why_down_;
  Connection connection_;
};

}  // namespace onceguard::stores::redis
