#pragma once

#include <cstddef>
#include <memory>

#include "core/loop.h"

namespace onceguard::net {

// Threads for work that would stall a loop. Destroying them waits for the work that has begun, and drops the rest.
class ThreadPool : core::NonMovable {
 public:
  explicit ThreadPool(std::size_t count);
  ~ThreadPool();

  // Runs `work` on one of the threads, and then `done` on `loop`, or rethrows there what `work` threw.
  void run(core::Task work, core::Loop& loop, core::Task done);

 private:
  struct Pool;
  std::unique_ptr<Pool> pool_;
};

}  // namespace onceguard::net
