#include "http/headers.h"

#include <algorithm>
#include <array>
#include <set>

namespace onceguard::http {

Headers::Iterator& Headers::Iterator::operator++() {
  std::string_view line = core::take_until(rest_, '\n');
  current_.name = core::take_until(line, ':');
  current_.value = line.size() < 2 ? std::string_view{} : line.substr(1, line.size() - 2);
  return *this;
}

std::optional<Headers> Headers::parse(std::string_view lines) {
  if (!lines.empty() && !lines.ends_with('\n')) return std::nullopt;
  for (std::string_view rest = lines; !rest.empty();) {
    std::string_view line = core::take_until(rest, '\n');
    const bool framed = is_token(core::take_until(line, ':')) && line.starts_with(' ') && line.ends_with('\r');
    if (!framed || !is_header_value(line.substr(0, line.size() - 1))) return std::nullopt;
  }
  Headers headers;
  headers.reserve(lines.size() + extra_capacity);
  headers.lines_ = lines;
  return headers;
}

void Headers::add(std::string_view name, std::string_view value) {
  lines_.append(name).append(": ").append(value).append("\r\n");
}

std::optional<std::string_view> Headers::find(std::string_view name) const {
  for (const Header& header : *this) {
    if (header.is(name)) return header.value;
  }
  return std::nullopt;
}

bool Headers::lists(std::string_view name, std::string_view token) const {
  for (const Header& header : *this) {
    for (std::string_view rest = header.is(name) ? header.value : ""; !rest.empty();) {
      if (core::equal_ignoring_case(core::trim(core::take_until(rest, ',')), token)) return true;
    }
  }
  return false;
}

bool is_token(std::string_view text) {
  constexpr std::string_view marks = "-_!#$%&'*+.^`|~";
  return !text.empty() && std::ranges::all_of(text, [&](char c) {
    return (core::lower(c) >= 'a' && core::lower(c) <= 'z') || core::is_digit(c) ||
           marks.find(c) != std::string_view::npos;
  });
}

bool is_header_value(std::string_view text) {
  return std::ranges::none_of(text, [](unsigned char c) { return (c < ' ' && c != '\t') || c == 0x7F; });
}

bool is_hop_by_hop(std::string_view name) {
  static constexpr std::array<std::string_view, 10> names{
      "Connection",          "Content-Length",   "Keep-Alive", "Proxy-Authenticate",
      "Proxy-Authorization", "Proxy-Connection", "TE",         "Trailer",
      "Transfer-Encoding",   "Upgrade"};
  return std::ranges::any_of(names, [&](std::string_view other) { return core::equal_ignoring_case(name, other); });
}

// CGI-style servers read '_' as '-'.
bool is_onceguard_header(std::string_view name) {
  return core::starts_ignoring_case(name, "Onceguard-") || core::starts_ignoring_case(name, "Onceguard_");
}

Headers end_to_end(const Headers& headers) {
  std::set<std::string> named;
  for (const Header& header : headers) {
    for (std::string_view rest = header.is("Connection") ? header.value : ""; !rest.empty();) {
      const std::string_view name = core::trim(core::take_until(rest, ','));
      if (!is_hop_by_hop(name)) named.insert(core::lower(name));
    }
  }
  Headers kept;
  kept.reserve(headers.lines().size());
  for (const Header& header : headers) {
    if (!is_hop_by_hop(header.name) && (named.empty() || !named.contains(core::lower(header.name)))) kept.add(header);
  }
  return kept;
}

}  // namespace onceguard::http
