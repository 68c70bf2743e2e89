#pragma once

#include <cstdint>

#include "core/non_movable.h"

namespace onceguard::testing {

// A loopback port that the kernel gives to nobody else. A server that sets SO_REUSEADDR can listen on it, and
// connections are refused while none does, so a test never reaches another test's server.
class ReservedPort : core::NonMovable {
 public:
  ReservedPort();
  ~ReservedPort();

  [[nodiscard]] std::uint16_t number() const { return number_; }

 private:
  int socket_;
  std::uint16_t number_ = 0;
};

}  // namespace onceguard::testing
