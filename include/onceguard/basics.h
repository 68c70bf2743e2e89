#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#define ONCEGUARD_API [[gnu::visibility("default")]]

namespace onceguard {

/// How long a key is held, and what a repeat gets. The numbers are stored in records.
enum class Mode : std::uint8_t {
  lock = 1,    ///< While the work runs.
  window = 2,  ///< While the work runs, and until `ttl` after it began.
  replay = 3,  ///< While the work runs, and until `ttl` after it ended; a repeat gets the first result.
};

enum class OnMissing : std::uint8_t { reject, pass };     ///< For a call that lacks its caller or a part of its key.
enum class OnUnknown : std::uint8_t { reject, retry };    ///< For a repeat of work whose result was never recorded.
enum class OnStoreError : std::uint8_t { reject, pass };  ///< For a call while the store cannot be used.

// clang-format off
/// What became of a guarded request or call. docs/outcomes.md says when each is given.
enum class Outcome : std::uint8_t {
  executed, unguarded, replayed, in_progress, duplicate, mismatch, unknown, reply_unavailable, key_missing,
  key_invalid, too_large, store_unavailable, overloaded, upstream_unreachable, upstream_timeout, unauthorized,
};

/// The outcome's name, as in the `Onceguard-Outcome` header.
constexpr std::string_view to_string(Outcome outcome) {
  return std::array{"executed", "unguarded", "replayed", "in_progress", "duplicate", "mismatch", "unknown",
                    "reply_unavailable", "key_missing", "key_invalid", "too_large", "store_unavailable", "overloaded",
                    "upstream_unreachable", "upstream_timeout", "unauthorized"}.at(static_cast<std::uint8_t>(outcome));
}
// clang-format on

/// False for the outcomes that come with the work's result: `executed`, `unguarded` and `replayed`.
constexpr bool is_refusal(Outcome outcome) { return outcome > Outcome::replayed; }

enum class Level : std::uint8_t { error, warn, info, debug };

/// Something that happened. No field ever holds a caller, a key's text or a secret. Copy what you keep.
struct LogLine {
  Level level = Level::info;
  std::string_view event;  ///< A stable code: `request` for each outcome, or one such as `lease_lost`.
  std::string_view detail;
  std::string_view guard;
  std::string_view key;  ///< The key's id.
  std::optional<Outcome> outcome;
  bool enforced = true;  ///< False from a guard that only watches: `outcome` is what it would have given.
  unsigned status = 0;   ///< Of an HTTP reply.
};

}  // namespace onceguard
