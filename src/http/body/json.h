#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "http/field_value.h"

namespace onceguard::http {

// Member names and array positions, from the outside in.
using JsonPath = std::vector<std::string>;

inline constexpr std::size_t most_ignored_json_paths = 64;

// `a.b.0.c`. Throws core::BadValue.
JsonPath parse_json_path(std::string_view text);

// Empty if `text` is not JSON.
std::optional<std::string> canonical_json(std::string_view text, std::span<const JsonPath> ignored = {});

// A string is found as its text, a number as plain decimal text, and a container in its canonical form.
// Nothing is found in what is not JSON.
FieldValue find_in_json(std::string_view text, const JsonPath& path);

}  // namespace onceguard::http
