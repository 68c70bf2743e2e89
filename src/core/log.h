#pragma once

#include "core/non_movable.h"
#include "onceguard/basics.h"

namespace onceguard::core {

using onceguard::Level;
using onceguard::LogLine;

// Written to from every loop, so it must be thread-safe and must not block.
class Log : NonMovable {
 public:
  virtual ~Log() = default;
  virtual void write(const LogLine& line) = 0;
};

}  // namespace onceguard::core
