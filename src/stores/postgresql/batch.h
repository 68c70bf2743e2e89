#pragma once

#include <random>

#include "stores/blocking/driver.h"
#include "stores/postgresql/connection.h"

namespace onceguard::stores::postgresql {

// A failure that has certainly changed no row.
struct NothingWritten : Error {
  using Error::Error;
};

// A batch's write counts only if it arrives within this time of its read.
inline constexpr core::Duration write_deadline = std::chrono::seconds{5};

// Reads the operations' rows, applies the operations, and writes each row only if it is still as it was read. Those
// that another process has changed meanwhile are done again. So no lock is held while this process has the turn, and
// one that is paused or cut off holds up nobody.
std::vector<blocking::Applied> apply_batch(Connection& connection, std::span<const core::Operation> operations,
                                           std::size_t reply_budget, std::mt19937_64& versions);

}  // namespace onceguard::stores::postgresql
