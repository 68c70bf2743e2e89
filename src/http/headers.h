#pragma once

#include <cstddef>
#include <iterator>
#include <optional>
#include <string>
#include <string_view>

#include "core/text.h"

namespace onceguard::http {

struct Header {
  std::string_view name;
  std::string_view value;

  [[nodiscard]] bool is(std::string_view other) const { return core::equal_ignoring_case(name, other); }
};

// Header lines in their order, kept as they go on the wire.
class Headers {
 public:
  class Iterator {
   public:
    explicit Iterator(std::string_view lines) : rest_{lines} { ++*this; }
    const Header& operator*() const { return current_; }
    Iterator& operator++();
    bool operator==(std::default_sentinel_t /*end*/) const { return current_.name.empty(); }

   private:
    std::string_view rest_;
    Header current_;
  };

  static constexpr std::size_t extra_capacity = 64;  // enough for what a guard adds to a reply

  // Empty unless `lines` could have come from lines().
  static std::optional<Headers> parse(std::string_view lines);

  // Neither is validated here. They must come from a parser, or have passed is_token() and is_header_value().
  void add(std::string_view name, std::string_view value);
  void add(const Header& header) { add(header.name, header.value); }
  void append(const Headers& other) { lines_ += other.lines_; }
  void reserve(std::size_t bytes) { lines_.reserve(bytes); }

  [[nodiscard]] std::optional<std::string_view> find(std::string_view name) const;
  // Whether any header of this name has `token` in its comma-separated list.
  [[nodiscard]] bool lists(std::string_view name, std::string_view token) const;

  [[nodiscard]] const std::string& lines() const { return lines_; }
  [[nodiscard]] Iterator begin() const { return Iterator{lines_}; }
  [[nodiscard]] static std::default_sentinel_t end() { return {}; }

 private:
  std::string lines_;
};

bool is_token(std::string_view text);
bool is_header_value(std::string_view text);

// Headers that describe one connection or its framing, and so are never copied from one message to another.
bool is_hop_by_hop(std::string_view name);
bool is_onceguard_header(std::string_view name);

// Without the hop-by-hop headers, and those that `Connection` names.
Headers end_to_end(const Headers& headers);

}  // namespace onceguard::http
