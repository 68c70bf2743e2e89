#include "stores/redis/lane.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "stores/redis/script.h"

namespace onceguard::stores::redis {
namespace {

constexpr std::size_t most_calls = 65'536;
constexpr std::size_t most_unsent_bytes = 256 * core::mib;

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

std::string_view Lane::objection() const {
  if (unsent_.size() + sent_.size() >= most_calls || connection_.unsent() > most_unsent_bytes) {
    return "too many operations are waiting for Redis";
  }
  return connection_.ready() || connection_.connecting() ? std::string_view{} : why_down_;
}

void Lane::send(Call call) {
  if (connection_.ready()) {
    write(std::move(call), Script::by_hash);
  } else {
    unsent_.push_back(std::move(call));
  }
}

void Lane::command(std::initializer_list<std::string_view> words, ReplyHandler handler) {
  connection_.send(words);
  sent_.emplace_back(std::move(handler));
}

void Lane::write(Call call, Script script) {
  // ASKING holds for one command, so that one must not fail for want of the script.
  if (call.asking) command({"ASKING"}, [](Reply) {});
  const bool in_full = script == Script::in_full || call.asking;

  const core::Instant deadline = call.began + url_.timeout;
  call.operation.deadline = connection_.clock().at(deadline);
  const std::string key = url_.prefix + call.operation.key;
  const std::string packed = pack_operation(call.operation);
  const auto payload = payload_of(call.operation);
  const std::array<std::string_view, 6> words{
      in_full ? "EVAL" : "EVALSHA", in_full ? script_text : script_sha1, "1", key, packed, payload.value_or("")};
  connection_.send(std::span{words}.first(payload ? words.size() : words.size() - 1), deadline);
  sent_.emplace_back(std::move(call));
}

void Lane::on_ready() {
  owner_.on_ready(*this);
  why_down_.clear();
  for (Call& call : std::exchange(unsent_, {})) write(std::move(call), Script::by_hash);
}

void Lane::on_reply(Reply reply) {
  auto owed = std::move(sent_.front());
  sent_.pop_front();
  if (const auto* const handler = std::get_if<ReplyHandler>(&owed)) {
    (*handler)(reply);
    return;
  }
  Call& call = std::get<Call>(owed);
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
  if (url_.replicas > 0 && timed->answer.verdict == core::Verdict::acquired) {
    unconfirmed_.push_back({std::move(call), std::move(timed->answer)});
    await_replicas();
  } else {
    call.handler(std::move(timed->answer));
  }
}

void Lane::on_error(Call call, Reply error) {
  const std::string_view code = code_of(error);
  if (code == "NOSCRIPT") {
    write(std::move(call), Script::in_full);
    return;
  }
  if ((code == "MOVED" || code == "ASK") && owner_.redirect(call, error, connection_.address())) return;
  // Its name may lead to the new master by now.
  if (code == "READONLY") connection_.drop("the server is a replica");
  if (code == "CLUSTERDOWN") owner_.on_down(*this, false);
  // An error can quote the command's arguments, among them a stored reply.
  std::string why = fmt::format("Redis answered: {}", error.text().substr(0, error.text().find("with args")));
  if (code == "MOVED" && url_.form != RedisUrl::Form::cluster) why += "; this is a cluster, so write redis+cluster://";
  if (nothing_was_written(code)) {
    call.fail(std::move(why));
  } else {
    fail_in_doubt(call, std::move(why));
  }
}

// WAIT covers all that this connection has written, so one serves every claim that was granted since the last.
void Lane::await_replicas() {
  if (unconfirmed_.empty() || !connection_.ready() || std::exchange(awaiting_replicas_, true)) return;
  // Half, so that the claims that queue up behind it are still answered in time.
  const auto limit = std::chrono::ceil<std::chrono::milliseconds>(url_.timeout / 2);
  command({"WAIT", std::to_string(url_.replicas), std::to_string(limit.count())},
          [this, grants = std::exchange(unconfirmed_, {})](Reply reply) {
            awaiting_replicas_ = false;
            await_replicas();
            for (const Grant& grant : grants) {
              if (reply.integer() >= url_.replicas) {
                grant.call.handler(grant.answer);
              } else {
                grant.call.fail(fmt::format("{} of {} replicas acknowledged the claim{}{}", reply.integer(),
                                            url_.replicas, reply.is_error() ? ": " : "", reply.text()),
                                loop_.now());
              }
            }
          });
}

void Lane::on_down(const std::string& why) {
  owner_.on_down(*this, std::exchange(why_down_, why) != why);
  for (const auto& owed : std::exchange(sent_, {})) {
    if (const auto* const call = std::get_if<Call>(&owed)) {
      fail_in_doubt(*call, why);
    } else {
      std::get<ReplyHandler>(owed)(Reply{nullptr});
    }
  }
  for (const Grant& grant : std::exchange(unconfirmed_, {})) grant.call.fail(why, loop_.now());
  for (const Call& call : std::exchange(unsent_, {})) call.fail(why);
}

// The deadline is one timeout away. The second is a margin for the estimate of the server's clock.
void Lane::fail_in_doubt(const Call& call, std::string why) const {
  call.fail(std::move(why), call.began + 2 * url_.timeout);
}

}  // namespace onceguard::stores::redis
