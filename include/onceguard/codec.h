#pragma once

#include <charconv>
#include <concepts>
#include <vector>

#include "onceguard/result.h"

namespace onceguard {

/// How a replay guard stores a value. Specialise it for a type of your own, with
///
///     static std::string encode(const T& value);
///     static std::optional<T> decode(std::string_view bytes);
///
/// Stored bytes outlive a release of your program. If decode() returns nothing or throws, the repeat gets
/// `reply_unavailable`, and the work does not run again.
template <class T>
struct Codec {};

template <>
struct Codec<detail::Nothing> {
  static std::string encode(detail::Nothing /*value*/) { return {}; }
  static std::optional<detail::Nothing> decode(std::string_view /*bytes*/) { return detail::Nothing{}; }
};

template <>
struct Codec<std::string> {
  static std::string encode(const std::string& value) { return value; }
  static std::optional<std::string> decode(std::string_view bytes) { return std::string{bytes}; }
};

template <detail::Byte B>
struct Codec<std::vector<B>> {
  static std::string encode(const std::vector<B>& value) {
    return {reinterpret_cast<const char*>(value.data()), value.size()};
  }
  static std::optional<std::vector<B>> decode(std::string_view bytes) {
    const auto* const first = reinterpret_cast<const B*>(bytes.data());
    return std::vector<B>(first, first + bytes.size());
  }
};

/// Numbers are stored as decimal text, so a value survives a change to any type that can hold it.
template <class N>
  requires std::is_arithmetic_v<N>
struct Codec<N> {
  static std::string encode(N value) {
    std::array<char, 64> text{};
    return {text.data(), std::to_chars(text.data(), text.data() + text.size(), +value).ptr};
  }
  static std::optional<N> decode(std::string_view bytes) {
    decltype(+N{}) wide{};
    const auto [end, error] = std::from_chars(bytes.data(), bytes.data() + bytes.size(), wide);
    const bool fits = std::floating_point<N> || static_cast<N>(wide) == wide;
    if (error != std::errc{} || end != bytes.data() + bytes.size() || !fits) return std::nullopt;
    return static_cast<N>(wide);
  }
};

namespace detail {
ONCEGUARD_API std::string receipt_body_of(std::string_view encoded);
}

/// ASCII text for a receipt's `body` column. If the process dies after its commit, a repeat gets this value.
/// The receipt needs a `status` too, such as 200.
template <class T>
std::string receipt_body(const T& value) {
  return detail::receipt_body_of(Codec<T>::encode(value));
}

}  // namespace onceguard
