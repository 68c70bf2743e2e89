#pragma once

#include "core/log.h"

namespace onceguard::core {

struct NullLog final : Log {
  void write(const LogLine& /*line*/) override {}
};

}  // namespace onceguard::core
