#pragma once

#include <cstdint>

#include "sim/report.h"
#include "sim/store.h"

namespace onceguard::sim {

// Runs requests and faults, then heals everything and checks what is left. The seed decides all that happens.
// `tracing` prints each store operation and each start and end of work.
Report simulate(std::uint64_t seed, PlantedBug plant = PlantedBug::none, bool tracing = false);

// The same for a guard with receipts, whose service has open transactions, and whose store may lose all its keys.
Report simulate_receipts(std::uint64_t seed, PlantedBug plant = PlantedBug::none);

}  // namespace onceguard::sim
