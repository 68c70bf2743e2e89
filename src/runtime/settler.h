#pragma once

#include <atomic>
#include <cstddef>
#include <deque>
#include <optional>

#include "core/backoff.h"
#include "core/log.h"
#include "core/store_session.h"
#include "core/units.h"

namespace onceguard::runtime {

// Tells the store how claims ended, and keeps trying when the store misses it.
class Settler : core::Pinned {
 public:
  // Past the first bound a settlement is dropped, and its key lapses as if the holder had died. Past the second it is
  // kept without its reply. Both are logged.
  struct Bounds {
    std::size_t settlements = 100'000;
    std::size_t reply_bytes = 64 * core::mib;
  };

  Settler(core::Loop& loop, core::StoreSession& store, core::Log& log, Bounds bounds);

  // Calls `done` after the first attempt, whatever came of it.
  void settle(core::Operation settlement, core::Task done);
  // What settle() does with the first attempt's answer, for an attempt that was made elsewhere.
  void follow_up(const core::Operation& settlement, const core::Answer& answer);

  // Frees the key of a claim whose answer never came. The claim may still land until `in_doubt_until`, so only a
  // release sent after that is the last.
  void withdraw(core::Operation claim, core::Instant in_doubt_until);

  // Settlements that the store has not acknowledged.
  [[nodiscard]] std::size_t unfinished() const { return first_attempts_ + retrying_; }
  // Any thread may ask this.
  [[nodiscard]] std::size_t retrying() const { return retrying_; }

 private:
  struct Job {
    core::Operation operation;
    core::Instant final_from;    // an acknowledgement of an earlier attempt does not finish the job
    core::Instant useless_from;  // its key has expired by then, and a key that always fails must not fill the queue
    int lost_on_the_way = 0;
  };

  void enqueue(Job job);
  void retry_batch();
  void lighten_if_too_heavy(Job& job);
  void drop(const Job& job, std::string_view why);
  void on_retry_answer(Job job, core::Instant sent, const core::Answer& answer);
  void report_if_lost(const core::Operation& settlement, const core::Answer& answer);

  core::Loop& loop_;
  core::StoreSession& store_;
  core::Log& log_;
  Bounds bounds_;
  std::deque<Job> queue_;
  std::size_t reply_bytes_ = 0;
  std::size_t first_attempts_ = 0;
  std::size_t retries_in_flight_ = 0;
  std::atomic<std::size_t> retrying_ = 0;  // those, and the queue
  bool batch_made_progress_ = false;
  core::Backoff backoff_;
  core::Timer retry_timer_;
};

}  // namespace onceguard::runtime
