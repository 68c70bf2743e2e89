#pragma once

#include <string>

#include "http/headers.h"

// Values of flags, as curl takes them. Both throw std::invalid_argument.
namespace onceguard::cli {

// The text, or for `@FILE` that file's bytes.
std::string text_or_file(std::string_view flag, const std::string& value);

// `NAME: VALUE`. The result is a view of `line`.
http::Header parse_header(std::string_view line);

}  // namespace onceguard::cli
