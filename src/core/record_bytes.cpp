#include "core/record_bytes.h"

#include <algorithm>

namespace onceguard::core {
namespace {

constexpr char format = 1;
constexpr char format_with_label = 2;
constexpr std::size_t owner_at = 5;
constexpr std::size_t numbers_at = 21;
constexpr std::size_t head_size = 61;
constexpr std::size_t fingerprint_end = 93;
constexpr std::size_t label_length_size = 2;

}  // namespace

std::string pack_record(const Record& record) {
  std::string bytes{record.label ? format_with_label : format, static_cast<char>(record.mode),
                    static_cast<char>(record.state), static_cast<char>(record.awaited),
                    static_cast<char>(record.reply != nullptr)};
  bytes += view_of(record.owner);
  append_big_endian<8>(bytes, record.fence);
  for (const Duration time : {record.began.time_since_epoch(), record.lease_end.time_since_epoch(), record.ttl,
                              record.expires.time_since_epoch()}) {
    append_big_endian<8>(bytes, static_cast<std::uint64_t>(time.count()));
  }
  if (record.mode == Mode::replay) bytes += view_of(record.fingerprint);
  if (record.label) {
    append_big_endian<label_length_size>(bytes, record.label->size());
    bytes += *record.label;
  }
  if (record.reply) bytes += *record.reply;
  return bytes;
}

std::optional<Record> unpack_record(std::string_view bytes) {
  if (bytes.size() < head_size) return std::nullopt;
  const auto within = [&](std::size_t at, char least, char most) { return bytes[at] >= least && bytes[at] <= most; };
  if (!within(0, format, format_with_label) || !within(1, 1, 3) || !within(2, 1, 3) || !within(3, 0, 1) ||
      !within(4, 0, 1))
    return std::nullopt;
  std::array<Duration, 5> numbers{};
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    const std::uint64_t number = from_big_endian(bytes.substr(numbers_at + 8 * i, 8));
    if (number >> 53U != 0) return std::nullopt;
    numbers.at(i) = Duration{number};
  }
  Record record{.mode = static_cast<Mode>(bytes[1]),
                .state = static_cast<State>(bytes[2]),
                .awaited = bytes[3] == 1,
                .fence = static_cast<std::uint64_t>(numbers[0].count()),
                .began = StoreTime{numbers[1]},
                .lease_end = StoreTime{numbers[2]},
                .ttl = numbers[3],
                .expires = StoreTime{numbers[4]}};

  const bool has_reply = bytes[4] == 1;
  const bool has_label = bytes[0] == format_with_label;
  const std::size_t fixed_size = record.mode == Mode::replay ? fingerprint_end : head_size;
  const std::size_t label_at = fixed_size + (has_label ? label_length_size : 0);
  if (bytes.size() < label_at) return std::nullopt;
  const std::size_t size = label_at + from_big_endian(bytes.substr(fixed_size, label_at - fixed_size));
  const bool may_have_reply = record.mode == Mode::replay && record.state == State::done;
  if (has_reply ? !may_have_reply || bytes.size() < size : bytes.size() != size) return std::nullopt;
  std::ranges::copy(bytes.substr(owner_at, record.owner.size()), record.owner.begin());
  std::ranges::copy(bytes.substr(head_size, fixed_size - head_size), record.fingerprint.begin());
  if (has_label) record.label = std::make_shared<std::string>(bytes.substr(label_at, size - label_at));
  if (has_reply) record.reply = std::make_shared<std::string>(bytes.substr(size));
  return record;
}

}  // namespace onceguard::core
