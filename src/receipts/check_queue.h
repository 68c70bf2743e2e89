#pragma once

#include <array>
#include <chrono>
#include <list>
#include <set>
#include <string>
#include <vector>

#include "core/receipt_databases.h"

namespace onceguard::receipts {

inline constexpr std::size_t connections_per_database = 4;

// The requests that wait for one database's connections. It is not thread-safe.
//
// One request runs at a time for each key, and those to void the same receipt share one. Reads and background work
// together never take the last connection, so a caller in doubt always has one.
class CheckQueue {
 public:
  using Clock = std::chrono::steady_clock;
  using Handler = core::ReceiptDatabases::Handler;

  enum class Priority : std::uint8_t { urgent, background, read };
  struct Waiter {
    Clock::time_point deadline;
    Handler handler;
  };
  struct Job {
    core::ReceiptRequest request;
    Priority priority = Priority::read;
    std::vector<Waiter> waiters;
    std::optional<Priority> running_as;
  };

  // False if too many requests of this priority are waiting.
  bool add(const core::ReceiptRequest& request, const Handler& handler, Clock::time_point now);

  // Marks the next job as running. Null if none may run now.
  Job* start_next();

  // Returns the handlers that get the job's answer. After a timeout, those with time left wait for another try.
  std::vector<Handler> finish(Job& job, bool timed_out, Clock::time_point now);

  [[nodiscard]] bool empty() const { return jobs_.empty(); }

 private:
  std::list<Job> jobs_;
  std::set<std::string> running_keys_;
  std::array<std::size_t, 3> running_{};  // for each priority
};

}  // namespace onceguard::receipts
