#pragma once

#include <chrono>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/operation.h"

namespace onceguard::stores::blocking {

// What the writer gives back for one operation.
struct Result {
  core::Answer answer;
  // Why the whole store is down, or empty while it is up. None if this operation showed neither.
  std::optional<std::string> store_failure;
  // The reply counts against the writer's bound for as long as this lives.
  std::shared_ptr<void> reply_counted;
};

// The operations that wait for the writer. Not thread-safe.
class JobQueue {
 public:
  using Clock = std::chrono::steady_clock;
  static constexpr core::Duration timeout = std::chrono::seconds{2};

  struct Job {
    core::Operation operation;
    std::function<void(Result)> handler;
    Clock::time_point deadline;
    Clock::duration stall_before{};  // how long the writer had been stalled, in total, when this was queued
  };

  [[nodiscard]] bool has_space_for(const core::Operation& operation) const;
  void push(Job job);
  // For claims whose stored replies must wait for memory. Other jobs pass them, so that renewals do not wait too.
  void defer(std::vector<Job> jobs);

  std::vector<Job> take_timed_out(Clock::time_point now);
  // In the order of push(), after some deferred jobs if those are wanted.
  std::vector<Job> take_batch(bool with_deferred);

  [[nodiscard]] bool has_new() const { return !new_.empty(); }
  [[nodiscard]] bool has_deferred() const { return !deferred_.empty(); }

 private:
  Job pop(std::deque<Job>& jobs);

  // Both are in the order of their deadlines.
  std::deque<Job> new_;
  std::deque<Job> deferred_;
  std::size_t bytes_ = 0;
};

}  // namespace onceguard::stores::blocking
