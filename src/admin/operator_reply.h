#pragma once

#include <string>
#include <string_view>

#include "http/headers.h"

namespace onceguard::admin {

// These throw core::BadValue, with a message for the operator.
void add_operator_header(http::Headers& headers, std::string_view name, std::string_view value);
// As a replay key stores it.
std::string encode_operator_reply(std::int64_t status, const http::Headers& headers, std::string_view body);

// An operator's `{"status","headers","body"}`, as a replay key stores it. Throws core::BadValue.
std::string parse_operator_reply(std::string_view json);

}  // namespace onceguard::admin
