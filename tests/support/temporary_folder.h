#pragma once

#include <filesystem>

#include "core/non_movable.h"

namespace onceguard::testing {

// A new, empty folder that is removed with all that it holds.
class TemporaryFolder : core::NonMovable {
 public:
  TemporaryFolder();
  ~TemporaryFolder();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace onceguard::testing
