#include "stores/redis/script.h"

#include "core/record_bytes.h"
#include "core/transition.h"

namespace onceguard::stores::redis {
namespace {

using core::Verdict;

constexpr std::size_t operation_size = 45;
constexpr std::size_t answer_size = 17;
constexpr std::uint64_t exact_in_lua = std::uint64_t{1} << 53U;

void append_duration(std::string& out, core::Duration duration) {
  core::append_big_endian<8>(out, static_cast<std::uint64_t>(duration.count()));
}

bool can_answer(core::Verb verb, Verdict verdict) {
  if (verdict == Verdict::ok || verdict == Verdict::lost) return verb != core::Verb::claim;
  return verb == core::Verb::claim && verdict >= Verdict::acquired && verdict <= Verdict::late;
}

}  // namespace

std::string pack_operation(const core::Operation& operation) {
  std::string packed{static_cast<char>(operation.verb), static_cast<char>(operation.mode),
                     static_cast<char>(operation.retry_unknown), static_cast<char>(operation.will_wait),
                     operation.expected_state ? static_cast<char>(*operation.expected_state) : '\0'};
  packed.reserve(operation_size);
  packed += core::view_of(operation.owner);
  append_duration(packed, operation.lease);
  append_duration(packed, operation.ttl);
  append_duration(packed, operation.deadline.value_or(core::StoreTime{}).time_since_epoch());
  if (operation.verb == core::Verb::claim) packed += core::view_of(operation.label);
  return packed;
}

std::optional<std::string_view> payload_of(const core::Operation& operation) {
  if (operation.verb == core::Verb::resolve && operation.reply) return *operation.reply;
  if (operation.mode != Mode::replay) return std::nullopt;
  if (operation.verb == core::Verb::claim) return core::view_of(operation.fingerprint);
  if (operation.verb == core::Verb::complete && operation.reply) return *operation.reply;
  return std::nullopt;
}

std::optional<TimedAnswer> unpack_answer(core::Verb verb, std::string_view packed) {
  if (packed.size() < answer_size) return std::nullopt;
  const auto verdict = static_cast<Verdict>(packed[0]);
  const std::uint64_t now = core::from_big_endian(packed.substr(1, 8));
  const std::uint64_t number = core::from_big_endian(packed.substr(9, 8));
  if (!can_answer(verb, verdict) || now >= exact_in_lua || number >= exact_in_lua) return std::nullopt;

  TimedAnswer timed{.answer = {.verdict = verdict}, .now = core::StoreTime{core::Duration{now}}};
  if (verdict == Verdict::acquired) {
    timed.answer.fence = number;
  } else {
    timed.answer.remaining = core::Duration{number};
  }
  if (verdict == Verdict::replayed) timed.answer.reply = std::make_shared<std::string>(packed.substr(answer_size));
  if (verb == core::Verb::inspect && verdict == Verdict::ok) {
    const auto record = core::unpack_record(packed.substr(answer_size));
    if (!record) return std::nullopt;
    timed.answer.snapshot = core::snapshot_of(*record, timed.now);
  }
  return timed;
}

}  // namespace onceguard::stores::redis
