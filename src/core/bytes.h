#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace onceguard::core {

// A stored reply. It can be large, and the store, the retry queue and each replay all read the same one.
using SharedBytes = std::shared_ptr<const std::string>;

inline std::size_t size_of(const SharedBytes& bytes) { return bytes ? bytes->size() : 0; }

inline std::string_view view_of(const SharedBytes& bytes) { return bytes ? *bytes : std::string_view{}; }

template <std::size_t Size>
constexpr std::string_view view_of(const std::array<char, Size>& bytes) {
  return {bytes.data(), Size};
}

// Every stored integer is big-endian.
template <std::size_t Size>
constexpr std::array<char, Size> to_big_endian(std::uint64_t value) {
  std::array<char, Size> bytes{};
  for (std::size_t i = Size; i-- > 0; value >>= 8U) bytes[i] = static_cast<char>(value & 0xFFU);
  return bytes;
}

template <std::size_t Size>
void append_big_endian(std::string& out, std::uint64_t value) {
  out += view_of(to_big_endian<Size>(value));
}

constexpr std::uint64_t from_big_endian(std::string_view bytes) {
  std::uint64_t value = 0;
  for (const char byte : bytes) value = (value << 8U) | static_cast<unsigned char>(byte);
  return value;
}

}  // namespace onceguard::core
