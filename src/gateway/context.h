#pragma once

#include <memory>

#include "config/settings.h"
#include "gateway/budgets.h"
#include "gateway/figures.h"
#include "gateway/replay_sender.h"
#include "gateway/upstream_pool.h"
#include "net/side_threads.h"
#include "runtime/engine.h"

namespace onceguard::gateway {

// What all loops share.
struct Shared {
  const config::Settings& settings;
  core::Log& log;
  Budgets& budgets;
  net::SideThreads& side_threads;
};

// What the connections of one loop work with.
struct Context : Shared {
  net::EventLoop& loop;
  runtime::Engine& engine;
  UpstreamPool& upstreams;
  ReplayMemory& replay_memory;
  Latencies& upstream_latency;
  std::shared_ptr<const http::Rules> rules;  // a request keeps those that it began with
  bool draining = false;
};

}  // namespace onceguard::gateway
