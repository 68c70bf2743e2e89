#include "cli/arguments.h"

#include <fmt/format.h>

#include <fstream>
#include <sstream>
#include <stdexcept>

namespace onceguard::cli {

std::string text_or_file(std::string_view flag, const std::string& value) {
  if (!value.starts_with('@')) return value;
  const std::ifstream file{value.substr(1), std::ios::binary};
  if (!file) throw std::invalid_argument{fmt::format("{}: {} cannot be read", flag, value.substr(1))};
  std::ostringstream bytes;
  bytes << file.rdbuf();
  return bytes.str();
}

http::Header parse_header(std::string_view line) {
  std::string_view value = line;
  const std::string_view name = core::take_until(value, ':');
  if (name == line || !http::is_token(name) || !http::is_header_value(core::trim(value))) {
    throw std::invalid_argument{"-H: this is not a header; write one like -H 'Idempotency-Key: 4f1c'"};
  }
  return {name, core::trim(value)};
}

}  // namespace onceguard::cli
