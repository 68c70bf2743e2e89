#pragma once

#include <functional>
#include <mutex>

#include "metrics/stats.h"

namespace onceguard::library {

// Counts a store's log lines, and gives them to its observer.
class ObserverLog final : public core::Log {
 public:
  explicit ObserverLog(std::function<void(const LogLine&)> observer) : observer_{std::move(observer)} {}

  void write(const LogLine& line) override {
    try {
      std::unique_lock lock{mutex_};
      stats_.count(line);
      lock.unlock();
      if (observer_) observer_(line);
    } catch (...) {  // NOLINT(bugprone-empty-catch): a faulty observer must not stop a claim half way
    }
  }

  void expect(const std::string& guard, const core::ClaimPolicy& policy) {
    const std::scoped_lock lock{mutex_};
    stats_.expect(guard, policy);
  }

  metrics::Stats stats() {
    const std::scoped_lock lock{mutex_};
    return stats_;
  }

 private:
  std::function<void(const LogLine&)> observer_;
  std::mutex mutex_;
  metrics::Stats stats_;
};

}  // namespace onceguard::library
