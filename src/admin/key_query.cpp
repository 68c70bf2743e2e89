#include "admin/key_query.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "admin/key_json.h"
#include "core/text.h"
#include "core/units.h"

namespace onceguard::admin {
namespace {

using Parameters = std::map<std::string_view, std::string>;

// A misspelt condition must not pass for none.
Parameters parse_parameters(std::string_view query, std::initializer_list<std::string_view> names) {
  Parameters parameters;
  while (!query.empty()) {
    std::string_view field = core::take_until(query, '&');
    const std::string_view name = core::take_until(field, '=');
    if (name.empty()) continue;
    if (std::ranges::find(names, name) == names.end()) {
      throw core::BadValue{fmt::format("The only parameters are {}.", fmt::join(names, ", "))};
    }
    parameters[name] = core::percent_decode(field, true).text;
  }
  return parameters;
}

Condition condition_in(Parameters& parameters) {
  return {parse_state(parameters["state"]), parse_fence(parameters["fence"])};
}

}  // namespace

KeyQuery parse_key_query(std::string_view query) {
  Parameters parameters = parse_parameters(query, {"guard", "state", "label", "fence", "cursor"});
  return {.guard = parameters["guard"],
          .condition = condition_in(parameters),
          .label = parameters["label"],
          .cursor = parameters["cursor"]};
}

Condition parse_condition(std::string_view query) {
  Parameters parameters = parse_parameters(query, {"state", "fence"});
  for (const auto& [name, value] : parameters) {
    // As from a script whose variable is not set.
    if (core::trim(value).empty())
      throw core::BadValue{fmt::format("{} is empty. Give the key's, or leave it out.", name)};
  }
  return condition_in(parameters);
}

}  // namespace onceguard::admin
