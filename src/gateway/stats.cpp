#include "gateway/stats.h"

#include <functional>

namespace onceguard::gateway {
namespace {

template <class Counts>
void add(Counts& sum, const Counts& other) {
  std::ranges::transform(sum, other, sum.begin(), std::plus{});
}

void add(LatencyHistogram& sum, const LatencyHistogram& other) {
  add(sum.counts, other.counts);
  sum.sum += other.sum;
}

}  // namespace

Stats& Stats::operator+=(const Stats& other) {
  for (const auto& [guard, counted] : other.outcomes) {
    if (counted.enforced) add(outcomes[guard].expect(true), *counted.enforced);
    if (counted.watched) add(outcomes[guard].expect(false), *counted.watched);
  }
  for (const auto& [event, count] : other.events) events[event] += count;
  for (const auto& [guard, counts] : other.checks) add(checks[guard], counts);
  add(store_latency, other.store_latency);
  add(upstream_latency, other.upstream_latency);
  running_claims += other.running_claims;
  waiters += other.waiters;
  settlements_waiting += other.settlements_waiting;
  bytes_held += other.bytes_held;
  store_up = store_up && other.store_up;
  return *this;
}

}  // namespace onceguard::gateway
