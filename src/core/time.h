#pragma once

#include <chrono>

namespace onceguard::core {

using Duration = std::chrono::microseconds;

// A moment on this process's steady clock.
using Instant = std::chrono::time_point<std::chrono::steady_clock, Duration>;

// A moment on the store's clock. Only a store compares these: no two machines need to agree on the time.
using StoreTime = std::chrono::sys_time<Duration>;

// A moment on this machine's wall clock, for what is signed, and for when a receipt expires.
using WallTime = std::chrono::sys_time<Duration>;

inline WallTime wall_clock() { return std::chrono::time_point_cast<Duration>(std::chrono::system_clock::now()); }

// Keeps every stored time far below 2^53 microseconds, the last integer that Lua holds exactly.
inline constexpr Duration longest_duration = std::chrono::days{3650};

}  // namespace onceguard::core
