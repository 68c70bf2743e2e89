#pragma once

#include <cstdint>

#include "core/operation.h"
#include "core/record.h"

namespace onceguard::core {

enum class Change : std::uint8_t { none, write, erase };

struct Transition {
  Answer answer;
  Change change = Change::none;
  Record record;          // what to write
  bool announce = false;  // wake the key's waiters
};

// A running record is unknown once its lease has lapsed.
State state_at(const Record& record, StoreTime now);

std::shared_ptr<const Snapshot> snapshot_of(const Record& record, StoreTime now);

// The whole rule for one key, as a pure function. `stored` is null for an absent key. A new fence is above
// `last_fence`, which lets a store hand out more than one in a microsecond.
// stores/redis/scripts/transition.lua is the same rule, and a test keeps the two equal.
Transition apply(const Record* stored, const Operation& operation, StoreTime now, std::uint64_t last_fence = 0);

}  // namespace onceguard::core
