#pragma once

#include "sim/checker.h"
#include "sim/random.h"
#include "sim/store.h"

namespace onceguard::sim {

// What all the processes of one simulation share. The store and the network run on its loop, which never pauses.
struct World {
  World(std::uint64_t seed, PlantedBug plant, bool tracing)
      : bug{plant}, random{seed}, store{loop, plant}, checker{loop, store, tracing} {}

  PlantedBug bug;
  Random random;
  testing::VirtualLoop loop{core::Instant{std::chrono::milliseconds{1}}};
  Store store;
  Checker checker;
};

}  // namespace onceguard::sim
