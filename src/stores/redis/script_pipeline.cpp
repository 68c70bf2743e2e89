#include "stores/redis/script_pipeline.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "stores/redis/script.h"

namespace onceguard::stores::redis {
namespace {

constexpr std::size_t most_calls = 65'536;
constexpr std::size_t most_unsent_bytes = 256 * core::mib;
constexpr std::size_t most_claims_sent = 128;
constexpr std::size_t most_expected_reply_bytes = 4 * core::mib;

bool may_fetch_reply(const ScriptCall& call) {
  return call.operation.verb == core::Verb::claim && call.operation.mode == Mode::replay;
}

// Errors that Redis gives before the script has written anything. Any other may come from a proxy that lost the reply.
bool nothing_was_written(std::string_view error_code) {
  constexpr std::array codes{"ASK",     "BADRECORD", "BUSY",     "CLUSTERDOWN", "LOADING",    "MASTERDOWN",
                             "MISCONF", "MOVED",     "NOAUTH",   "NOPERM",      "NOREPLICAS", "NOSCRIPT",
                             "OOM",     "READONLY",  "TRYAGAIN", "WRONGTYPE"};
  return std::ranges::find(codes, error_code) != codes.end();
}

// Redis 6.2 wraps a command's error, within a script, in a general one.
std::string_view code_of(Reply error) {
  const std::string_view code = error.error_code();
  for (const std::string_view wrapped : {" -READONLY ", " -OOM ", " -MISCONF ", " -NOREPLICAS "}) {
    if (error.text().find(wrapped) != std::string_view::npos) return wrapped.substr(2, wrapped.size() - 3);
  }
  return code;
}

}  // namespace

std::optional<core::Answer> ScriptPipeline::refusal() const {
  if (unsent_.size() + sent_.size() + queued_claims_.size() >= most_calls || connection_.unsent() > most_unsent_bytes) {
    return core::Answer{.error = "too many operations are waiting for Redis", .overloaded = connection_.ready()};
  }
  if (connection_.ready() || connection_.connecting()) return std::nullopt;
  return core::Answer{.error = why_down_};
}

void ScriptPipeline::send(ScriptCall call) {
  if (!connection_.ready()) {
    unsent_.push_back(std::move(call));
  } else if (may_fetch_reply(call) && (!queued_claims_.empty() || !has_room_for_claim())) {
    queued_claims_.push_back(std::move(call));
  } else {
    write(std::move(call), Script::by_hash);
  }
}

bool ScriptPipeline::has_room_for_claim() const {
  return claims_sent_ < most_claims_sent && claims_sent_ * recent_reply_size_ < most_expected_reply_bytes;
}

void ScriptPipeline::write_queued_claims() {
  while (!queued_claims_.empty() && connection_.ready() && has_room_for_claim()) {
    ScriptCall call = std::move(queued_claims_.front());
    queued_claims_.pop_front();
    const core::Instant now = loop_.now();
    if (now - std::exchange(call.began, now) < url_.timeout) {
      write(std::move(call), Script::by_hash);
    } else {
      call.fail_as_overloaded("too many claims are waiting for their turn at Redis");
    }
  }
}

void ScriptPipeline::command(std::span<const std::string_view> words, ReplyHandler handler) {
  connection_.send(words, loop_.now() + url_.timeout);
  sent_.emplace_back(std::move(handler));
}

void ScriptPipeline::write(ScriptCall call, Script script) {
  // ASKING applies only to the next command, so that command must not fail with NOSCRIPT.
  if (call.asking) command({"ASKING"}, [](Reply) {});
  const bool in_full = script == Script::in_full || call.asking;

  const core::Instant deadline = call.began + url_.timeout;
  call.operation.deadline = connection_.clock().at(deadline);
  const std::string key = url_.prefix + call.operation.key;
  const std::string packed = pack_operation(call.operation);
  const auto payload = payload_of(call.operation);
  std::array<std::string_view, 7> words{in_full ? "EVAL" : "EVALSHA", in_full ? script_text : script_sha1, "1", key,
                                        packed};
  std::size_t count = 5;
  if (payload) words.at(count++) = *payload;
  if (may_fetch_reply(call)) {
    ++claims_sent_;
    if (const auto& legacy = call.operation.legacy_fingerprint) words.at(count++) = core::view_of(*legacy);
  }
  connection_.send(std::span{words}.first(count), deadline);
  call.transferred_before = connection_.transferred();
  sent_.emplace_back(std::move(call));
}

void ScriptPipeline::on_ready() {
  owner_.on_ready(*this);
  why_down_.clear();
  for (ScriptCall& call : std::exchange(unsent_, {})) send(std::move(call));
}

void ScriptPipeline::on_reply(Reply reply) {
  auto pending = std::move(sent_.front());
  sent_.pop_front();
  if (const auto* const handler = std::get_if<ReplyHandler>(&pending)) {
    (*handler)(reply);
    return;
  }
  ScriptCall& call = std::get<ScriptCall>(pending);
  if (may_fetch_reply(call)) {
    --claims_sent_;
    recent_reply_size_ = std::max(reply.text().size(), recent_reply_size_ - recent_reply_size_ / 8);
  }
  on_call_reply(std::move(call), reply);
  write_queued_claims();
}

void ScriptPipeline::on_call_reply(ScriptCall call, Reply reply) {
  if (reply.is_error()) {
    on_error(std::move(call), reply);
    return;
  }
  auto timed = unpack_answer(call.operation.verb, reply.text());
  if (!timed) {
    connection_.drop("the server's reply is not the script's");
    fail_in_doubt(call, why_down_);
    return;
  }
  connection_.clock().observe(call.began, timed->now, loop_.now());
  owner_.on_answer(call.operation, timed->answer.verdict);
  if (url_.replicas > 0 && timed->answer.verdict == core::Verdict::acquired) {
    unconfirmed_.push_back({std::move(call), std::move(timed->answer)});
    await_replicas();
  } else if (timed->answer.verdict == core::Verdict::late && connection_.was_busy_since(call.transferred_before)) {
    call.fail_as_overloaded("the claim waited too long behind large replies");
  } else {
    call.handler(std::move(timed->answer));
  }
}

void ScriptPipeline::on_error(ScriptCall call, Reply error) {
  const std::string_view code = code_of(error);
  if (code == "NOSCRIPT") {
    write(std::move(call), Script::in_full);
    return;
  }
  if ((code == "MOVED" || code == "ASK") && owner_.redirect(call, error, connection_.address())) return;
  // After a failover, its host name may now resolve to the new master.
  if (code == "READONLY") connection_.drop("the server is a replica");
  if (code == "CLUSTERDOWN") owner_.on_down(*this, false);
  // An error can quote the command's arguments, among them a stored reply.
  std::string why = fmt::format("Redis answered: {}", error.text().substr(0, error.text().find("with args")));
  if (code == "MOVED" && url_.form != RedisUrl::Form::cluster) why += "; this is a cluster, so write redis+cluster://";
  // Redis 6.2 has WRONGTYPE in the middle of a general error.
  if (code == "BADRECORD" || why.find("WRONGTYPE") != std::string::npos) {
    call.handler({.error = std::move(why), .bad_record = true});
  } else if (nothing_was_written(code)) {
    call.fail(std::move(why));
  } else {
    fail_in_doubt(call, std::move(why));
  }
}

// WAIT covers all earlier writes of this connection, so one WAIT confirms all the claims since the previous one.
void ScriptPipeline::await_replicas() {
  if (unconfirmed_.empty() || !connection_.ready() || std::exchange(awaiting_replicas_, true)) return;
  // Half of the timeout, so that the claims behind it are still answered in time.
  const auto limit = std::chrono::ceil<std::chrono::milliseconds>(url_.timeout / 2);
  command({"WAIT", std::to_string(url_.replicas), std::to_string(limit.count())},
          [this, claims = std::exchange(unconfirmed_, {})](Reply reply) {
            awaiting_replicas_ = false;
            await_replicas();
            for (const UnconfirmedClaim& claim : claims) {
              if (reply.integer() >= url_.replicas) {
                claim.call.handler(claim.answer);
              } else {
                claim.call.fail(fmt::format("{} of {} replicas acknowledged the claim{}{}", reply.integer(),
                                            url_.replicas, reply.is_error() ? ": " : "", reply.text()),
                                loop_.now());
              }
            }
          });
}

void ScriptPipeline::on_down(const std::string& why) {
  owner_.on_down(*this, std::exchange(why_down_, why) != why);
  claims_sent_ = 0;
  for (const auto& pending : std::exchange(sent_, {})) {
    if (const auto* const call = std::get_if<ScriptCall>(&pending)) {
      fail_in_doubt(*call, why);
    } else {
      std::get<ReplyHandler>(pending)(Reply{nullptr});
    }
  }
  for (const UnconfirmedClaim& claim : std::exchange(unconfirmed_, {})) claim.call.fail(why, loop_.now());
  for (const ScriptCall& call : std::exchange(unsent_, {})) call.fail(why);
  for (const ScriptCall& call : std::exchange(queued_claims_, {})) call.fail(why);
}

// The claim's deadline is after one timeout. The second timeout allows for error in our estimate of the server's clock.
void ScriptPipeline::fail_in_doubt(const ScriptCall& call, std::string why) const {
  call.fail(std::move(why), call.began + 2 * url_.timeout);
}

}  // namespace onceguard::stores::redis
