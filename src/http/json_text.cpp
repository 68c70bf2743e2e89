#include "http/json_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/json/serialize.hpp>
#include <boost/nowide/utf/convert.hpp>

namespace onceguard::http {
namespace {

namespace utf = boost::nowide::utf;

bool needs_no_escape(char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; }

// DEL and the C1 controls; line and paragraph separators; and the controls of writing direction.
bool is_control(utf::code_point point) {
  return (point >= 0x7F && point <= 0x9F) || (point >= 0x2028 && point <= 0x202E) ||
         (point >= 0x2066 && point <= 0x2069);
}

}  // namespace

void append_json_string(std::string& out, std::string_view text) {
  if (std::ranges::all_of(text, needs_no_escape)) {
    (out += '"').append(text) += '"';
    return;
  }
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the second argument is its end
  const std::string valid = utf::convert_string<char>(text.data(), std::to_address(text.end()));
  out += with_controls_escaped(boost::json::serialize(boost::json::string_view{valid}));
}

void append_json_member(std::string& out, std::string_view name, std::string_view text) {
  if (text.empty()) return;
  out.append(",\"").append(name).append("\":");
  append_json_string(out, text);
}

std::string with_controls_escaped(std::string_view json) {
  std::string escaped;
  escaped.reserve(json.size());
  for (const auto* next = json.begin(); next != json.end();) {
    const auto* const start = next;
    const utf::code_point point = utf::utf_traits<char>::decode(next, json.end());
    is_control(point) ? escaped.append(fmt::format("\\u{:04x}", point)) : escaped.append(start, next);
  }
  return escaped;
}

std::string_view cut_text(std::string_view text, std::size_t size) {
  constexpr std::size_t longest_trail = 3;
  const std::size_t least = size - std::min(size, longest_trail);
  while (size < text.size() && size > least && utf::utf_traits<char>::is_trail(text[size])) --size;
  return text.substr(0, size);
}

}  // namespace onceguard::http
