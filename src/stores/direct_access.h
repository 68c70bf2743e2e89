#pragma once

#include <optional>

#include "core/non_movable.h"
#include "core/operation.h"

namespace onceguard::stores {

// Applies operations on the calling thread, for callers that block. Handing an operation to the loop and back can cost
// more than the operation. Thread-safe.
class DirectAccess : core::NonMovable {
 public:
  virtual ~DirectAccess() = default;

  // Answers as a session does. Empty if nothing was applied, and the operation has to go through a session.
  virtual std::optional<core::Answer> apply(const core::Operation& operation) = 0;
};

}  // namespace onceguard::stores
