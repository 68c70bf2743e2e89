#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/operation.h"

namespace onceguard::admin {

// What an operator saw of a key. A change is made only while the key is still so.
struct Condition {
  std::optional<core::State> state;
  std::optional<std::uint64_t> fence;

  [[nodiscard]] bool holds_for(const core::Snapshot& key) const {
    return state.value_or(key.state) == key.state && fence.value_or(key.fence) == key.fence;
  }
};

// Which keys to list. What is empty matches any key.
struct KeyQuery {
  std::string guard;
  Condition condition;
  std::string label;  // one part's whole text
  std::string cursor;
  bool reads_all_keys = false;  // also for unknown ones, in place of their index
};

// Both take a URL's query, and throw core::BadValue.
KeyQuery parse_key_query(std::string_view query);
Condition parse_condition(std::string_view query);

}  // namespace onceguard::admin
