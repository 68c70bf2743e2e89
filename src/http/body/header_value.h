#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace onceguard::http {

// A header value like `multipart/form-data; boundary="x"` or `form-data; name=file`.
struct HeaderValue {
  std::string value;                              // in lower case
  std::map<std::string, std::string> parameters;  // by name in lower case; quotes are removed, and backslashes kept
  bool has_stray_semicolon = false;               // as in `a; ; b=c`
};

// Empty if a quote is left open, or a parameter has no name or no value, or stands twice.
std::optional<HeaderValue> parse_header_value(std::string_view text);

}  // namespace onceguard::http
