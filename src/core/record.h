#pragma once

#include <cstdint>

#include "core/operation.h"

namespace onceguard::core {

// All that a store keeps for one key.
struct Record {
  Mode mode = Mode::lock;
  State state = State::running;
  bool awaited = false;  // someone waits, so settling it must be announced
  Owner owner{};
  std::uint64_t fence = 0;
  StoreTime began;
  StoreTime lease_end;
  Duration ttl{};
  StoreTime expires;
  Digest fingerprint{};  // replay only
  SharedBytes label;
  SharedBytes reply;  // replay only, once done
};

}  // namespace onceguard::core
