#include "admin/keys_api.h"

#include <fmt/format.h>

#include "admin/key_json.h"
#include "admin/key_listing.h"
#include "admin/operator_reply.h"
#include "core/claim_policy.h"
#include "core/units.h"
#include "http/problem.h"
#include "runtime/key_log.h"

namespace onceguard::admin {

void KeysApi::list(std::string_view query, Respond respond) {
  std::make_shared<KeyListing>(*session_, query, std::move(respond))->step();
}

void KeysApi::show(const std::string& id, const Respond& respond) {
  inspect(id, respond, [id, respond](const core::Snapshot& snapshot) { respond(json_reply(json_of(id, snapshot))); });
}

void KeysApi::release(const std::string& id, const Respond& respond) {
  inspect(id, respond, [this, id, respond](const core::Snapshot& snapshot) {
    change({.verb = core::Verb::evict, .key = id}, snapshot, respond);
  });
}

void KeysApi::resolve(const std::string& id, std::string_view body, const Respond& respond) {
  const core::SharedBytes reply = std::make_shared<std::string>(parse_operator_reply(body));
  inspect(id, respond, [this, id, reply, respond](const core::Snapshot& snapshot) {
    if (snapshot.mode == Mode::replay && snapshot.state == core::State::unknown) {
      change({.verb = core::Verb::resolve, .key = id, .reply = reply}, snapshot, respond);
      return;
    }
    respond(http::protocol_error(409, "not_unknown",
                                 fmt::format("Only an unknown replay key takes a reply. This is a {} key that is {}.",
                                             core::name_of(snapshot.mode), name_of(snapshot.state))));
  });
}

void KeysApi::inspect(const std::string& id, const Respond& respond, std::function<void(const core::Snapshot&)> use) {
  if (!core::is_key_id(id)) throw core::BadValue{"A key's id is a guard's name, a colon and 64 lower-case hex digits."};
  session_->send({.verb = core::Verb::inspect, .key = id}, [respond, use = std::move(use)](const core::Answer& answer) {
    if (answer.snapshot) {
      use(*answer.snapshot);
    } else if (answer.verdict == core::Verdict::error) {
      respond(store_problem(answer.error));
    } else {
      respond(http::protocol_error(404, "no_such_key",
                                   "The key is free: it has expired, was released, or was never claimed."));
    }
  });
}

void KeysApi::change(core::Operation operation, const core::Snapshot& before, const Respond& respond) {
  operation.owner = before.owner;
  const std::string_view event = operation.verb == core::Verb::evict ? "key_released" : "key_resolved";
  auto on_answer = [this, event, id = operation.key, state = before.state, respond](const core::Answer& answer) {
    if (answer.verdict == core::Verdict::ok) {
      runtime::warn(log_, event, id, fmt::format("by an operator; it was {}", name_of(state)));
      respond({.status = 204});
    } else if (answer.verdict == core::Verdict::lost) {
      respond(
          http::protocol_error(409, "key_changed", "The key changed just now, so nothing was done. Look at it again."));
    } else {
      if (answer.in_doubt_until)
        runtime::warn(log_, event, id, "by an operator, unless the store missed it: " + answer.error);
      respond(store_problem(answer.error));
    }
  };
  session_->send(std::move(operation), std::move(on_answer));
}

}  // namespace onceguard::admin
