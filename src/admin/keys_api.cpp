#include "admin/keys_api.h"

#include <fmt/format.h>

#include <utility>

#include "admin/key_json.h"
#include "admin/key_listing.h"
#include "core/claim_policy.h"
#include "core/units.h"
#include "http/json_text.h"
#include "http/problem.h"
#include "runtime/key_log.h"

namespace onceguard::admin {
namespace {

constexpr std::size_t longest_operator_name = 128;

http::Reply no_such_key() {
  return http::protocol_error(404, "no_such_key",
                              "The key is free: it has expired, was released, or was never claimed.");
}

http::Reply key_changed(std::string_view how) {
  return http::protocol_error(409, "key_changed",
                              fmt::format("The key {}, so nothing was done. Look at it again.", how));
}

std::optional<http::Reply> refusal_of(const KeyChange& change, const core::Snapshot* key) {
  const Condition& seen = change.condition;
  if (key == nullptr) return seen.state || seen.fence ? key_changed("is free now") : no_such_key();
  if (seen.fence && *seen.fence != key->fence) {
    return key_changed(
        fmt::format("is {} with the fence {}, and not {}", name_of(key->state), key->fence, *seen.fence));
  }
  if (!seen.holds_for(*key)) {
    return key_changed(fmt::format("is {} now, with the fence {}", name_of(key->state), key->fence));
  }
  const bool takes_reply = key->state == core::State::unknown || seen.state == core::State::done;
  if (!change.reply || (key->mode == Mode::replay && takes_reply)) return std::nullopt;
  return http::protocol_error(409, "not_unknown",
                              fmt::format("Only an unknown replay key takes a reply. This is a {} key that is {}.",
                                          core::name_of(key->mode), name_of(key->state)));
}

}  // namespace

void KeysApi::list(KeyQuery query, Respond respond) {
  std::make_shared<KeyListing>(session_, std::move(query), std::move(respond))->step();
}

void KeysApi::show(const std::string& id, const Respond& respond) {
  inspect(id, respond, [id, respond](const core::Snapshot* key) {
    respond(key != nullptr ? json_reply(json_of(id, *key)) : no_such_key());
  });
}

void KeysApi::change(const KeyChange& change, const Respond& respond) {
  inspect(change.id, respond, [this, change, respond](const core::Snapshot* key) {
    auto refusal = refusal_of(change, key);
    refusal ? respond(std::move(*refusal)) : apply(change, *key, respond);
  });
}

void KeysApi::inspect(const std::string& id, const Respond& respond, std::function<void(const core::Snapshot*)> use) {
  if (!core::is_key_id(id)) throw core::BadValue{"A key's id is a guard's name, a colon and 64 lower-case hex digits."};
  session_.send({.verb = core::Verb::inspect, .key = id}, [respond, use = std::move(use)](const core::Answer& answer) {
    answer.verdict == core::Verdict::error ? respond(store_problem(answer.error)) : use(answer.snapshot.get());
  });
}

// The store compares the owner and the state again, in the same step as the change.
void KeysApi::apply(const KeyChange& change, const core::Snapshot& before, const Respond& respond) {
  const auto on_answer = [this, change, before, respond](const core::Answer& answer) {
    if (answer.verdict == core::Verdict::ok) {
      log(change, before, "");
      respond({.status = 204});
    } else if (answer.verdict == core::Verdict::lost) {
      respond(key_changed("changed just now"));
    } else {
      if (answer.in_doubt_until) log(change, before, ", unless the store missed it: " + answer.error);
      respond(store_problem(answer.error));
    }
  };
  session_.send({.verb = change.reply ? core::Verb::resolve : core::Verb::evict,
                 .key = change.id,
                 .owner = before.owner,
                 .reply = change.reply,
                 .expected_state = before.state},
                on_answer);
}

void KeysApi::log(const KeyChange& change, const core::Snapshot& before, std::string_view doubt) {
  const std::string detail =
      fmt::format("by {}{}; it was {}, with the fence {}",
                  change.by.empty() ? "an operator" : http::cut_text(change.by, longest_operator_name), doubt,
                  name_of(before.state), before.fence);
  runtime::warn(log_, change.reply ? "key_resolved" : "key_released", change.id, before.label, detail);
}

}  // namespace onceguard::admin
