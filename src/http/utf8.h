#pragma once

#include <string_view>

namespace onceguard::http {

// Text that goes into a JSON reply must be valid UTF-8.
bool is_utf8(std::string_view text);

}  // namespace onceguard::http
