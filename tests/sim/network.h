#pragma once

#include "sim/world.h"

namespace onceguard::sim {

inline constexpr core::Duration store_timeout = std::chrono::milliseconds{100};

// The path between one process and the store. Each message has its own delay, so they also overtake each other.
class Network : core::NonMovable {
 public:
  explicit Network(World& world) : world_{world} {}

  // Runs `arrive` on the world's loop for each copy that gets through, and tells it whether there are two.
  void carry(const std::function<void(bool doubled)>& arrive);

  // Notes a fault that lasts this long from now.
  void disturb(core::Duration length = {});
  [[nodiscard]] bool calm_since(core::Instant moment) const { return disturbed_until_ < moment; }

  core::Instant stormy_until;   // messages are lost, delayed and doubled by chance
  core::Instant cut_until;      // all are lost
  core::Instant stalled_until;  // all are held back

 private:
  core::Duration delay();

  World& world_;
  core::Instant disturbed_until_;
};

}  // namespace onceguard::sim
