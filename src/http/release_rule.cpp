#include "http/release_rule.h"

#include <fmt/format.h>

#include "core/text.h"
#include "core/units.h"

namespace onceguard::http {
namespace {

constexpr std::string_view json_prefix = "json.";

core::BadValue not_a_rule(std::string_view text) {
  return core::BadValue{fmt::format(
      "'{}' is not a status, a class or a condition; write one like 409, 4xx, json.code != 200 or json.ok == false",
      text)};
}

// Read as a reply's field would be, so that the two compare alike.
std::optional<std::string> parse_literal(std::string_view text) {
  const std::string word = core::lower(text);
  if (word == "[]" || word == "{}") return "";
  // A list or a class would equal no field, so with != it would free the key after every reply.
  const bool is_class = word.size() == 3 && core::is_digit(word.front()) && word.ends_with("xx");
  if (is_class || word.find_first_of("[{(") == 0) return std::nullopt;
  const bool is_keyword = word == "true" || word == "false" || word == "null";
  const Found found = find_in_json(fmt::format("[{}]", is_keyword ? word : text), {"0"});
  if (found.occurs && !find_in_json(fmt::format("[{}]", text), {"1"}).occurs) return found.text;
  if (text.size() >= 2 && text.starts_with('\'') && text.find('\'', 1) == text.size() - 1) {
    return std::string{text.substr(1, text.size() - 2)};
  }
  if (text.empty() || text.find_first_of(" \t\"',=&|") != std::string_view::npos) return std::nullopt;
  return std::string{text};
}

}  // namespace

ReleaseRule::ReleaseRule(std::string_view text) {
  text = core::trim(text);
  if (core::starts_ignoring_case(text, json_prefix)) {
    parse_condition(text);
    return;
  }
  const bool is_class = text.size() == 3 && core::lower(text).ends_with("xx");
  const auto number = core::parse_unsigned(is_class ? text.substr(0, 1) : text).value_or(0) * (is_class ? 100 : 1);
  if (number < 200 || number > 599) throw not_a_rule(text);
  lowest_ = static_cast<unsigned>(number);
  highest_ = is_class ? lowest_ + 99 : lowest_;
}

void ReleaseRule::parse_condition(std::string_view text) {
  const std::size_t sign = std::min(text.find("=="), text.find("!="));
  const auto value = sign == std::string_view::npos ? std::nullopt : parse_literal(core::trim(text.substr(sign + 2)));
  if (!value) throw not_a_rule(text);
  path_ = parse_json_path(core::trim(text.substr(json_prefix.size(), sign - json_prefix.size())));
  wants_equal_ = text[sign] == '=';
  value_ = *value;
}

bool ReleaseRule::matches_body(std::string_view body) const {
  if (!reads_body()) return false;
  const Found found = find_in_json(body, path_);
  // Freeing a key is the risky answer, so a field that is unclear, null or empty differs from nothing.
  if (!found.occurs || found.conflicts) return false;
  return wants_equal_ ? found.text == value_ : !found.text.empty() && found.text != value_;
}

}  // namespace onceguard::http
