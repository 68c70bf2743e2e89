#pragma once

#include <boost/json/object.hpp>
#include <string_view>

#include "core/operation.h"
#include "http/message.h"

// How keys are spelled in the `/keys` API.
namespace onceguard::admin {

std::string_view name_of(core::State state);
boost::json::object json_of(std::string_view id, const core::Snapshot& snapshot);

http::Reply json_reply(const boost::json::object& object);
http::Reply store_problem(std::string_view error);

}  // namespace onceguard::admin
