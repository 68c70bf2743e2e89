#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <thread>

#include "core/units.h"
#include "stores/sqlite/job_queue.h"
#include "stores/sqlite/table.h"

namespace onceguard::stores::sqlite {

struct WriterOptions {
  // Old copies of removed replies stay in the write-ahead log for this long.
  core::Duration truncate_interval = std::chrono::seconds{30};
  // Of stored replies that were read and that no loop has taken yet. One reply may go past it.
  std::size_t max_reply_bytes = 32 * core::mib;
  MeasureDisk measure_disk = disk_space_at;
  IntegrityCheck integrity_check = IntegrityCheck::run;
};

// The thread that works on a file for all of a process's loops. Whatever queues up during one commit goes into the
// next, so callers share the wait for the disk. Thread-safe; its callbacks may run on any thread, and should only post.
class Writer : core::NonMovable {
 public:
  static constexpr core::Duration busy_timeout = std::chrono::seconds{2};

  // Throws std::runtime_error for a file that cannot be used, but not for a busy file or a full disk.
  explicit Writer(std::filesystem::path file, WriterOptions options = {});
  ~Writer();

  // Operations are applied in the order of these calls, except that a claim may wait for memory for its stored reply.
  // None is started later than JobQueue::timeout after its call.
  void apply(core::Operation operation, std::function<void(Result)> handler);
  void scan(Scan scan, Session::PageHandler handler);
  void watch(const std::string& key, const void* watcher, core::Task announce);
  void unwatch(const std::string& key, const void* watcher);

  [[nodiscard]] bool healthy() const { return healthy_; }

 private:
  using Clock = JobQueue::Clock;
  using Job = JobQueue::Job;
  struct Watch {
    std::map<const void*, core::Task> watchers;
    std::uint64_t awaited_fence = 0;
  };

  void run();
  void wait_for_work(std::unique_lock<std::mutex>& lock);
  void run_step(void (Writer::*step)());
  void run_scans();
  void run_batch();
  void poll_for_settlements();
  void sweep();

  std::vector<Job> take_batch(bool with_deferred);
  void refuse_timed_out_jobs();
  void deliver(std::vector<Job> batch, std::span<core::Operation> operations, std::span<Table::Applied> applied);
  [[nodiscard]] Result refusal(bool stalled) const;
  [[nodiscard]] std::size_t reply_budget() const;
  std::shared_ptr<void> count_reply(const core::SharedBytes& reply);
  void announce_if_settled(const std::string& key, std::uint64_t awaited_fence);
  void record_failure(const std::exception& error);
  void set_failure(std::string failure);
  Table& table();

  std::filesystem::path file_;
  WriterOptions options_;
  std::optional<Table> table_;
  Clock::time_point next_sweep_;
  Clock::time_point next_truncation_;
  Clock::time_point next_poll_;
  std::atomic<bool> healthy_ = true;
  // Shared, as a Result may outlive the writer.
  std::shared_ptr<std::atomic<std::size_t>> reply_bytes_ = std::make_shared<std::atomic<std::size_t>>(0);

  std::mutex mutex_;
  std::condition_variable has_work_;
  JobQueue jobs_;
  std::deque<core::Task> scans_;
  std::map<std::string, Watch> watches_;
  std::string failure_;  // only the writer's thread changes it
  std::optional<Clock::time_point> step_began_;
  Clock::duration stall_{};  // the time lost to a busy file or a hanging disk, in total
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace onceguard::stores::sqlite
