#include "core/units.h"

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <optional>
#include <span>

#include "core/text.h"

namespace onceguard::core {
namespace {

struct Unit {
  std::string_view name;
  double factor;
};

constexpr std::array<Unit, 5> microseconds_in{{{"ms", 1e3}, {"s", 1e6}, {"m", 60e6}, {"h", 3600e6}, {"d", 86400e6}}};
constexpr std::array<Unit, 5> bytes_in{{{"", 1}, {"B", 1}, {"KiB", kib}, {"MiB", mib}, {"GiB", kib* mib}}};
constexpr double largest_size = 1024.0 * kib * mib;

// Takes one number and its unit from the front of `rest`.
std::optional<double> take_quantity(std::string_view& rest, std::span<const Unit> units) {
  if (rest.empty() || !is_digit(rest.front())) return std::nullopt;
  double number = 0;
  const char* const begin = std::to_address(rest.begin());
  const auto [stop, error] = std::from_chars(begin, std::to_address(rest.end()), number, std::chars_format::fixed);
  if (error != std::errc{}) return std::nullopt;
  rest.remove_prefix(static_cast<std::size_t>(stop - begin));
  const std::string_view name = rest.substr(0, rest.find_first_of("0123456789"));
  rest.remove_prefix(name.size());
  for (const Unit& unit : units) {
    if (equal_ignoring_case(trim(name), unit.name)) return number * unit.factor;
  }
  return std::nullopt;
}

}  // namespace

Duration parse_duration(std::string_view text) {
  std::string_view rest = trim(text);
  if (!rest.empty() && rest.find_first_not_of("0123456789.") == std::string_view::npos) {
    throw BadValue{fmt::format("{0} has no unit; write {0}s for seconds or {0}ms for milliseconds", rest)};
  }
  double total = 0;
  do {
    const auto quantity = take_quantity(rest, microseconds_in);
    if (!quantity)
      throw BadValue{fmt::format("'{}' is not a duration; write one like 250ms, 5s, 1m30s, 24h or 7d", text)};
    total += *quantity;
  } while (!rest.empty());
  if (total > static_cast<double>(longest_duration.count())) {
    throw BadValue{fmt::format("{} is too long; write at most 3650d", text)};
  }
  return Duration{std::llround(total)};
}

Duration parse_positive_duration(std::string_view text) {
  const Duration duration = parse_duration(text);
  if (duration < std::chrono::milliseconds{1}) throw BadValue{fmt::format("{} is too short; write at least 1ms", text)};
  return duration;
}

std::size_t parse_size(std::string_view text) {
  std::string_view rest = trim(text);
  const auto bytes = take_quantity(rest, bytes_in);
  if (!bytes || !rest.empty()) {
    throw BadValue{fmt::format("'{}' is not a size; write one like 512B, 64KiB, 16MiB or 1GiB", text)};
  }
  if (*bytes < 1 || *bytes > largest_size) throw BadValue{fmt::format("{} is out of range; write 1B to 1024GiB", text)};
  return static_cast<std::size_t>(*bytes);
}

}  // namespace onceguard::core
