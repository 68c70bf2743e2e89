#pragma once

#include <boost/json/object.hpp>
#include <string_view>

#include "core/operation.h"
#include "http/message.h"

// How keys are spelled in the `/keys` API.
namespace onceguard::admin {

std::string_view name_of(core::State state);
// Both throw core::BadValue, and give nothing for no text.
std::optional<core::State> parse_state(std::string_view text);
std::optional<std::uint64_t> parse_fence(std::string_view text);

// Empty if the key has none, or if it is damaged.
boost::json::object label_of(const core::Snapshot& snapshot);
boost::json::object json_of(std::string_view id, const core::Snapshot& snapshot);

http::Reply json_reply(const boost::json::object& object);
http::Reply store_problem(std::string_view error);

}  // namespace onceguard::admin
