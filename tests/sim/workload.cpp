#include "sim/workload.h"

#include <fmt/format.h>

#include "support/operations.h"

namespace onceguard::sim {

using namespace std::chrono_literals;
using core::Duration;

Workload::Workload(Dice& dice) : dice_{dice} {
  for (core::Terms& terms : guards_) {
    terms = {.mode = dice.pick({Mode::lock, Mode::lock, Mode::window, Mode::replay, Mode::replay}),
             .ttl = dice.pick<Duration>({50ms, 400ms, 1h, 1h}),
             .lease = dice.pick<Duration>({90ms, 300ms, longest_lease}),
             .max_hold = dice.pick<Duration>({500ms, 1min}),
             .wait = dice.pick<Duration>({0ms, 50ms, 800ms}),
             .on_unknown = dice.percent(30) ? OnUnknown::retry : OnUnknown::reject,
             .on_store_error = dice.percent(10) ? OnStoreError::pass : OnStoreError::reject};
    if (terms.mode == Mode::lock) terms.ttl = {};
  }
}

std::vector<Request> Workload::burst(Duration elapsed) {
  constexpr std::array modes{"", "lock", "window", "replay"};
  const std::size_t surely = dice_.below(guards_.size());
  std::vector<runtime::Demand> demands;
  for (std::size_t i = 0; i < guards_.size(); ++i) {
    if (i != surely && !dice_.percent(15)) continue;
    const core::Terms& terms = guards_.at(i);
    demands.push_back(
        {terms, fmt::format("{}{}:{}", modes.at(static_cast<std::size_t>(terms.mode)), i, elapsed / 700ms)});
  }
  std::vector<Request> requests(1 + dice_.below(4));
  for (Request& request : requests) request = request_for(demands);
  return requests;
}

Request Workload::request_for(std::vector<runtime::Demand> demands) {
  using enum core::Verb;
  if (dice_.percent(5)) demands.back().fingerprint.front() = 1;
  Request request{
      .demands = std::move(demands),
      .work = dice_.up_to(dice_.pick<Duration>({5ms, 50ms, 50ms, 300ms, 1s})),
      .settlement = {.verb = dice_.pick({complete, complete, complete, complete, release, release, abandon})}};
  if (request.settlement.verb == complete && dice_.percent(90)) {
    request.settlement.reply = testing::bytes_of(std::to_string(++replies_));
  }
  if (dice_.percent(25)) request.hangs_up_after = dice_.up_to(dice_.pick<Duration>({20ms, 300ms}));
  return request;
}

}  // namespace onceguard::sim
