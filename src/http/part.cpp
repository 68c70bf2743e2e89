#include "http/part.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "core/text.h"
#include "core/units.h"
#include "http/headers.h"

namespace onceguard::http {
namespace {

using core::BadValue;

struct Keyword {
  std::string_view word;
  Source source;
};

constexpr std::array<Keyword, 13> keywords{{{"none", Source::none},
                                            {"method", Source::method},
                                            {"path", Source::path},
                                            {"query", Source::query},
                                            {"body", Source::body},
                                            {"client_ip", Source::client_ip},
                                            {"header.", Source::header},
                                            {"cookie.", Source::cookie},
                                            {"query.", Source::query_field},
                                            {"form.", Source::form_field},
                                            {"param.", Source::parameter},
                                            {"json.", Source::json},
                                            {"jwt.", Source::jwt}}};

Alternative parse_alternative(std::string_view text) {
  const std::size_t dot = text.find('.');
  const std::string word = core::lower(text.substr(0, dot == std::string_view::npos ? dot : dot + 1));
  const auto* const keyword = std::ranges::find(keywords, word, &Keyword::word);
  if (keyword == keywords.end()) {
    throw BadValue{
        fmt::format("'{}' is not a part; write method, path, query, body, client_ip, none, or a name after "
                    "header., cookie., query., form., param., json. or jwt.",
                    text)};
  }

  Alternative alternative{
      .spelled = std::string{text}, .source = keyword->source, .name = std::string{text.substr(word.size())}};
  if (keyword->source >= Source::header && alternative.name.empty())
    throw BadValue{fmt::format("'{}' needs a name after the dot", text)};
  if (text.find(',') != std::string_view::npos) {
    throw BadValue{fmt::format("'{0}' has a comma; write several parts as a list, like [{0}]", text)};
  }
  if (keyword->source == Source::header && !is_token(alternative.name)) {
    throw BadValue{fmt::format("'{}' is not a header's name; write one like header.X-User-Id", alternative.name)};
  }
  if (keyword->source == Source::json) alternative.json_path = parse_json_path(alternative.name);
  return alternative;
}

}  // namespace

bool Part::uses(Source source) const {
  return std::ranges::find(alternatives, source, &Alternative::source) != alternatives.end();
}

Part parse_part(std::string_view text) {
  Part part{.spelled = std::string{core::trim(text)}};
  const std::string terminated = part.spelled + '|';  // so that an empty last alternative is met, and refused
  for (std::string_view rest = terminated; !rest.empty();) {
    if (!part.alternatives.empty() && part.alternatives.back().source < Source::header) {
      throw BadValue{fmt::format("'{}' is always present, so nothing after it in '{}' can apply; put it last",
                                 part.alternatives.back().spelled, part.spelled)};
    }
    part.alternatives.push_back(parse_alternative(core::trim(core::take_until(rest, '|'))));
  }
  return part;
}

}  // namespace onceguard::http
