#include "admin/key_json.h"

#include <fmt/chrono.h>

#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

#include "core/claim_policy.h"
#include "http/problem.h"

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

boost::json::object json_of(std::string_view id, const core::Snapshot& snapshot) {
  return {{"id", id},
          {"state", name_of(snapshot.state)},
          {"guard", core::guard_of(id)},
          {"mode", core::name_of(snapshot.mode)},
          {"fence", snapshot.fence},
          {"began", text_of(snapshot.began)},
          {"expires", text_of(snapshot.expires)}};
}

http::Reply json_reply(const boost::json::object& object) {
  http::Reply reply{.status = 200, .body = boost::json::serialize(object)};
  reply.headers.add("Content-Type", "application/json");
  return reply;
}

http::Reply store_problem(std::string_view error) { return http::protocol_error(503, "store_unavailable", error); }

}  // namespace onceguard::admin
