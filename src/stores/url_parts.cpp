#include "stores/url_parts.h"

#include <fmt/format.h>

#include "core/text.h"
#include "core/units.h"

namespace onceguard::stores {

using core::BadValue;

std::string decode_url_part(std::string_view text) {
  auto decoded = core::percent_decode(text);
  if (!decoded.well_formed) throw BadValue{"a '%' in the URL begins no escape; write it as %25"};
  return std::move(decoded.text);
}

UrlOptions parse_url_options(std::string_view query) {
  UrlOptions options;
  while (!query.empty()) {
    std::string_view value = core::take_until(query, '&');
    // It is not quoted, as it may be the rest of a password.
    if (value.find('=') == std::string_view::npos)
      throw BadValue{"an option has no value; write NAME=VALUE, and an '&' in one as %26"};
    const std::string name = core::lower(core::take_until(value, '='));
    if (!options.emplace(name, decode_url_part(value)).second) {
      throw BadValue{fmt::format("the option '{}' is given twice; keep one", name)};
    }
  }
  return options;
}

std::optional<std::string_view> take_credentials(std::string_view& rest) {
  const std::size_t at = rest.rfind('@');
  if (at == std::string_view::npos) return std::nullopt;
  const std::string_view credentials = rest.substr(0, at);
  rest.remove_prefix(at + 1);
  if (credentials.find_first_of("/?") != std::string_view::npos) {
    throw BadValue{
        "the URL has '/' or '?' before an '@'; percent-encode them in a password (%2F, %3F), and '@' in an option "
        "(%40)"};
  }
  return credentials;
}

}  // namespace onceguard::stores
