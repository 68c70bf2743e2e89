#include "admin/key_json.h"

#include <fmt/chrono.h>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

#include "core/claim_policy.h"
#include "core/units.h"
#include "http/json_text.h"
#include "http/problem.h"
#include "http/stored_reply.h"

namespace onceguard::admin {
namespace {

std::string text_of(core::StoreTime time) {
  const auto milliseconds = std::chrono::floor<std::chrono::milliseconds>(time).time_since_epoch().count();
  return fmt::format("{:%FT%T}.{:03}Z", fmt::gmtime(static_cast<std::time_t>(milliseconds / 1000)),
                     milliseconds % 1000);
}

}  // namespace

std::string_view name_of(core::State state) {
  return std::array{"running", "done", "unknown"}.at(static_cast<std::size_t>(state) - 1);
}

std::optional<core::State> parse_state(std::string_view text) {
  text = core::trim(text);
  if (text.empty()) return std::nullopt;
  for (const core::State state : {core::State::running, core::State::done, core::State::unknown}) {
    if (core::equal_ignoring_case(text, name_of(state))) return state;
  }
  throw core::BadValue{"state must be running, done or unknown."};
}

std::optional<std::uint64_t> parse_fence(std::string_view text) {
  const auto fence = core::parse_unsigned(core::trim(text));
  if (!fence && !core::trim(text).empty()) throw core::BadValue{"fence must be a whole number, as in Onceguard-Fence."};
  return fence;
}

boost::json::object label_of(const core::Snapshot& snapshot) {
  boost::system::error_code error;
  boost::json::value label = boost::json::parse(core::view_of(snapshot.label), error);
  return label.is_object() ? std::move(label.get_object()) : boost::json::object{};
}

boost::json::object json_of(std::string_view id, const core::Snapshot& snapshot) {
  boost::json::object key{{"id", id},
                          {"state", name_of(snapshot.state)},
                          {"guard", core::guard_of(id)},
                          {"mode", core::name_of(snapshot.mode)},
                          {"fence", snapshot.fence},
                          {"began", text_of(snapshot.began)},
                          {"expires", text_of(snapshot.expires)}};
  if (!core::view_of(snapshot.label).empty()) key["label"] = label_of(snapshot);
  if (const auto status = http::stored_status(snapshot.reply_start)) key["status"] = *status;
  return key;
}

http::Reply json_reply(const boost::json::object& object) {
  http::Reply reply{.status = 200, .body = http::with_controls_escaped(boost::json::serialize(object))};
  reply.headers.add("Content-Type", "application/json");
  return reply;
}

http::Reply store_problem(std::string_view error) { return http::protocol_error(503, "store_unavailable", error); }

}  // namespace onceguard::admin
