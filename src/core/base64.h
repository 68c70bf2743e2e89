#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace onceguard::core {

// As in a JWT. Padding is optional.
std::optional<std::string> from_base64url(std::string_view text);

// As people paste it: in either alphabet, and perhaps wrapped over several lines.
std::optional<std::string> from_base64(std::string_view text);

}  // namespace onceguard::core
