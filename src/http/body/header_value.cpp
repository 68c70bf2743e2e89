#include "http/body/header_value.h"

#include "core/text.h"
#include "http/headers.h"

namespace onceguard::http {
namespace {

// Browsers send a backslash as it is and other clients as an escape, so unescaping could make two names one.
std::optional<std::string_view> take_value(std::string_view& rest) {
  if (!rest.starts_with('"')) return core::trim(core::take_until(rest, ';'));
  for (std::size_t i = 1; i < rest.size(); ++i) {
    if (rest[i] == '\\') {
      ++i;
    } else if (rest[i] == '"') {
      const std::string_view value = rest.substr(1, i - 1);
      rest.remove_prefix(i + 1);
      if (!core::trim(core::take_until(rest, ';')).empty()) break;
      return value;
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<HeaderValue> parse_header_value(std::string_view text) {
  HeaderValue parsed{.value = core::lower(core::trim(core::take_until(text, ';')))};
  for (text = core::trim(text); !text.empty(); text = core::trim(text)) {
    if (text.starts_with(';')) {
      parsed.has_stray_semicolon = true;
      text.remove_prefix(1);
      continue;
    }
    const std::size_t end = text.find_first_of("=;");
    if (end == std::string_view::npos || text[end] == ';') return std::nullopt;
    std::string name = core::lower(core::trim(core::take_until(text, '=')));
    text = core::trim(text);
    const auto value = take_value(text);
    if (!is_token(name) || !value || !parsed.parameters.emplace(std::move(name), *value).second) return std::nullopt;
  }
  return parsed;
}

}  // namespace onceguard::http
