#pragma once

#include <optional>
#include <string_view>

#include "http/message.h"

namespace onceguard::admin {

// One of the live page's files. The page itself has the empty name.
std::optional<http::Reply> page_file(std::string_view name);

}  // namespace onceguard::admin
