#pragma once

#include <cstdint>
#include <stdexcept>
#include <string_view>

#include "core/time.h"

namespace onceguard::core {

// A setting's text cannot be used. The message says why, and how to fix it.
class BadValue : public std::invalid_argument {
 public:
  using std::invalid_argument::invalid_argument;
};

inline constexpr std::size_t kib = 1024;
inline constexpr std::size_t mib = 1024 * kib;

// `250ms`, `1m30s`, `1.5h`, `7d`. Throws BadValue.
Duration parse_duration(std::string_view text);
Duration parse_positive_duration(std::string_view text);

// `512B`, `64KiB`, `16MiB`, `1GiB`, or a bare number of bytes; never zero. Throws BadValue.
std::size_t parse_size(std::string_view text);

}  // namespace onceguard::core
