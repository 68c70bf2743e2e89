#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace onceguard::sim {

// What the checkers look for. The numbers are those of the promises.
namespace rule {
inline constexpr std::string_view one_holder = "1: a key has one holder";
inline constexpr std::string_view lease = "2: a live holder keeps its key up to max_hold, and a dead one loses it";
inline constexpr std::string_view once = "3: work that may have run does not run again, and its reply is replayed";
inline constexpr std::string_view left_free = "4: work that never started leaves its key free";
inline constexpr std::string_view settled = "5: a key is settled before the caller hears, or once the store is back";
inline constexpr std::string_view fences = "6: fences rise";
inline constexpr std::string_view expiry = "7: every key expires";
inline constexpr std::string_view order = "8: all guards apply, in order, and are settled in reverse";
inline constexpr std::string_view one_commit = "receipts: one transaction commits for each key";
inline constexpr std::string_view not_done_is_final = "receipts: work that was called not done never commits";
inline constexpr std::string_view true_reply = "receipts: a success is the reply of the work that committed";
inline constexpr std::string_view never_stuck = "nothing is stuck";
}  // namespace rule

struct Report {
  std::string_view broken;  // the first rule that was; empty if none
  std::string detail;
  std::map<std::string_view, std::uint64_t> counts;  // of outcomes, faults and the like
};

}  // namespace onceguard::sim
