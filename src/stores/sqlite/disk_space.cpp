#include "stores/sqlite/disk_space.h"

#include <algorithm>
#include <limits>

#include "core/units.h"

namespace onceguard::stores::sqlite {
namespace {

constexpr std::uint64_t largest_reserve = 64 * core::mib;

}  // namespace

DiskSpace disk_space_at(const std::filesystem::path& file) {
  constexpr std::uint64_t very_large = std::numeric_limits<std::int64_t>::max();
  std::error_code error;
  const std::filesystem::space_info space = std::filesystem::space(file, error);
  if (error || space.capacity == 0 || space.available > very_large) return {.capacity = very_large, .free = very_large};
  return {.capacity = space.capacity, .free = space.available};
}

SpaceBudget::SpaceBudget(DiskSpace disk, std::uint64_t reusable, Writes writes)
    : reserve_{std::min(largest_reserve, disk.capacity / 4)}, free_{disk.free}, reusable_{reusable}, writes_{writes} {}

bool SpaceBudget::admits_new_key() const { return writes_ == Writes::all && free_ + reusable_ >= reserve_; }

bool SpaceBudget::take(std::uint64_t reply_bytes) {
  if (reply_bytes == 0) return writes_ != Writes::none;
  const std::uint64_t reused = std::min(reply_bytes, reusable_);
  const std::uint64_t growth = reply_bytes - reused;
  // A reply is written to the log first. The file never shrinks, so its growth must leave space for the log.
  const std::uint64_t needed = reply_bytes + growth;
  const std::uint64_t kept_for_log = growth == 0 ? 0 : reserve_ / 4;
  if (writes_ != Writes::all || free_ < needed + kept_for_log) return false;
  free_ -= needed;
  reusable_ -= reused;
  return true;
}

}  // namespace onceguard::stores::sqlite
