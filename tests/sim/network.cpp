#include "sim/network.h"

#include <algorithm>

namespace onceguard::sim {

using namespace std::chrono_literals;

void Network::carry(const std::function<void(bool)>& arrive) {
  const core::Instant now = world_.loop.now();
  const bool stormy = now < stormy_until;
  if (now < cut_until || (stormy && world_.random.percent(8))) {
    world_.checker.count("messages lost");
    disturb();
    return;
  }
  const bool doubled = stormy && world_.random.percent(15);
  if (doubled) {
    world_.checker.count("messages doubled");
    disturb();
    world_.loop.after(delay(), [arrive] { arrive(true); });
  }
  world_.loop.after(delay(), [arrive, doubled] { arrive(doubled); });
}

core::Duration Network::delay() {
  const core::Instant now = world_.loop.now();
  core::Duration extra = std::max(stalled_until, now) - now;
  if (now < stormy_until && world_.random.percent(35)) {
    extra += world_.random.up_to(world_.random.percent(75) ? store_timeout : 10 * store_timeout);
  }
  if (extra > 0ms) {
    world_.checker.count("messages delayed");
    disturb(extra);
  }
  return extra + world_.random.up_to(3ms);
}

void Network::disturb(core::Duration length) {
  disturbed_until_ = std::max(disturbed_until_, world_.loop.now() + length);
}

}  // namespace onceguard::sim
