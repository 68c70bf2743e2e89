#pragma once

#include <string_view>

#include "core/log.h"
#include "core/operation.h"

namespace onceguard::runtime {

// Refusals are logged at `info`, and so is a replay that a guard with `enforce: false` did not give.
constexpr Level level_of(Outcome outcome, bool enforced) {
  return is_refusal(outcome) || (outcome == Outcome::replayed && !enforced) ? Level::info : Level::debug;
}

inline void warn(core::Log& log, std::string_view event, std::string_view key, const core::SharedBytes& label,
                 std::string_view detail) {
  log.write({.level = core::Level::warn,
             .event = event,
             .detail = detail,
             .guard = core::guard_of(key),
             .key = key,
             .label = core::view_of(label)});
}

inline void warn(core::Log& log, std::string_view event, const core::Operation& operation, std::string_view detail) {
  warn(log, event, operation.key, operation.label, detail);
}

inline void warn_if_completion_lost(core::Log& log, const core::Operation& settlement, const core::Answer& answer) {
  if (answer.verdict == core::Verdict::lost && settlement.verb == core::Verb::complete &&
      settlement.mode == Mode::replay) {
    warn(log, "completion_lost", settlement, "the work ended after its key was taken, released or expired");
  }
}

}  // namespace onceguard::runtime
