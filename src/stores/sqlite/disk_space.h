#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>

namespace onceguard::stores::sqlite {

struct DiskSpace {
  std::uint64_t capacity = 0;
  std::uint64_t free = 0;
};

using MeasureDisk = std::function<DiskSpace(const std::filesystem::path&)>;

// A file system that does not report its size counts as very large.
DiskSpace disk_space_at(const std::filesystem::path& file);

// Decides what one transaction may write. As the disk fills, new keys are refused first and replies next, so that
// space is left to settle the keys that were let in, and to remove expired ones.
class SpaceBudget {
 public:
  enum class Writes : std::uint8_t { all, no_new_data, none };

  // `reusable` is the size of the file's free pages.
  SpaceBudget(DiskSpace disk, std::uint64_t reusable, Writes writes);

  [[nodiscard]] bool admits_new_key() const;
  // For a change to a key that was let in, which stores this many bytes of reply. False if it does not fit.
  bool take(std::uint64_t reply_bytes);

 private:
  std::uint64_t reserve_;
  std::uint64_t free_;
  std::uint64_t reusable_;
  Writes writes_;
};

}  // namespace onceguard::stores::sqlite
