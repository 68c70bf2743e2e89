#pragma once

#include <atomic>
#include <cstddef>
#include <deque>
#include <list>
#include <optional>

#include "core/backoff.h"
#include "core/log.h"
#include "core/store_session.h"
#include "core/units.h"

namespace onceguard::runtime {

// Sends settlements again that the store has missed, until it takes them.
class RetryQueue : core::NonMovable {
 public:
  // Past the first bound a settlement is dropped, and its key lapses as if the holder had died. Past the second it is
  // kept without its reply. Both are logged.
  struct Bounds {
    std::size_t settlements = 100'000;
    std::size_t reply_bytes = 64 * core::mib;
  };

  RetryQueue(core::Loop& loop, core::StoreSession& store, core::Log& log, Bounds bounds);

  // A claim that timed out may still be applied until `in_doubt_until`, so its release is repeated until then.
  void add(core::Operation settlement, core::Instant in_doubt_until);

  // Logs each settlement that is left. Call it last, when the loop is about to stop.
  void give_up(std::string_view why);

  // Any thread may ask this.
  [[nodiscard]] std::size_t size() const { return size_; }

 private:
  struct Job {
    core::Operation operation;
    core::Instant added;
    core::Instant in_doubt_until;  // an acknowledgement of an earlier attempt does not finish the job
    core::Instant key_expires;     // it is dropped after this, so that a key that always fails cannot fill the queue
    int failed_deliveries = 0;
  };

  void retry_batch();
  void drop_reply_if_undeliverable(Job& job);
  void drop_reply(Job& job, std::string_view why);
  void drop(const Job& job, std::string_view why);
  void on_retry_answer(Job job, core::Instant sent, const core::Answer& answer);

  core::Loop& loop_;
  core::StoreSession& store_;
  core::Log& log_;
  Bounds bounds_;
  std::deque<Job> queue_;
  std::size_t reply_bytes_ = 0;
  std::list<Job> in_flight_;
  std::atomic<std::size_t> size_ = 0;  // those, and the queue
  bool batch_made_progress_ = false;
  core::Backoff backoff_;
  core::Timer retry_timer_;
};

}  // namespace onceguard::runtime
