#include "stores/sqlite/writer.h"

#include <fmt/format.h>

#include <utility>

#include "core/units.h"

namespace onceguard::stores::sqlite {
namespace {

using std::chrono::milliseconds;

constexpr std::size_t most_queued_bytes = 320 * core::mib;  // room for the largest reply
constexpr std::size_t most_scans = 256;
constexpr std::size_t largest_batch = 512;
// Another process cannot tell us of a settlement, so while anyone waits, the file is asked this often if it changed.
constexpr milliseconds look_interval{10};

std::size_t cost_of(const core::Operation& operation) {
  return 4 * core::kib + (operation.reply ? operation.reply->size() : 0);
}

}  // namespace

Writer::Writer(std::filesystem::path file) : file_{std::move(file)} {
  try {
    table();
    healthy_ = true;
  } catch (const Error& error) {
    if (!error.busy) throw std::runtime_error{describe(error)};
  }
  thread_ = std::thread{[this] { run(); }};
}

Writer::~Writer() {
  {
    const std::scoped_lock lock{mutex_};
    stopping_ = true;
  }
  has_work_.notify_one();
  thread_.join();
}

Table& Writer::table() { return table_ ? *table_ : table_.emplace(file_, patience, core::wall_clock); }

std::string Writer::describe(const std::exception& error) const {
  return fmt::format("SQLite file {}: {}", file_.string(), error.what());
}

void Writer::apply(core::Operation operation, core::StoreSession::AnswerHandler handler) {
  std::unique_lock lock{mutex_};
  if (queued_bytes_ + cost_of(operation) > most_queued_bytes) {
    handler({.error = "too many operations are waiting for SQLite"});
    return;
  }
  queued_bytes_ += cost_of(operation);
  jobs_.push_back({std::move(operation), std::move(handler), Clock::now() + patience});
  lock.unlock();
  has_work_.notify_one();
}

void Writer::scan(std::string prefix, std::string cursor, Session::PageHandler handler) {
  const std::scoped_lock lock{mutex_};
  if (scans_.size() >= most_scans) {
    handler({.error = "too many scans are waiting for SQLite"});
    return;
  }
  scans_.emplace_back([this, prefix = std::move(prefix), cursor = std::move(cursor), handler = std::move(handler)] {
    try {
      handler(table().scan(prefix, cursor));
    } catch (const std::exception& error) {
      handler({.error = describe(error)});
    }
  });
  has_work_.notify_one();
}

void Writer::watch(const std::string& key, const void* watcher, core::Task announce) {
  const std::scoped_lock lock{mutex_};
  watches_[key].watchers[watcher] = std::move(announce);
  has_work_.notify_one();
}

void Writer::unwatch(const std::string& key, const void* watcher) {
  const std::scoped_lock lock{mutex_};
  auto& watchers = watches_[key].watchers;
  watchers.erase(watcher);
  if (watchers.empty()) watches_.erase(key);
}

void Writer::run() {
  std::unique_lock lock{mutex_};
  while (!stopping_) {
    if (jobs_.empty() && scans_.empty()) has_work_.wait_until(lock, watches_.empty() ? next_sweep_ : next_look_);
    const auto scans = std::exchange(scans_, {});
    lock.unlock();
    try {
      for (const core::Task& scan : scans) scan();
      commit(take_batch());
      if (Clock::now() >= next_look_) look_for_settlements();
      if (Clock::now() >= next_sweep_) sweep();
    } catch (const std::exception&) {
      healthy_ = false;  // each caller gets the reason with its own operation
    }
    lock.lock();
  }
}

std::vector<Writer::Job> Writer::take_batch() {
  std::vector<Job> batch;
  const std::scoped_lock lock{mutex_};
  const auto now = Clock::now();
  for (; !jobs_.empty() && batch.size() < largest_batch; jobs_.pop_front()) {
    Job& job = jobs_.front();
    queued_bytes_ -= cost_of(job.operation);
    if (now < job.too_late) {
      batch.push_back(std::move(job));
    } else {
      job.handler({.error = describe(Error{"it is too busy"})});
    }
  }
  return batch;
}

void Writer::commit(std::vector<Job> batch) {
  if (batch.empty()) return;
  std::vector<core::Operation> operations;
  operations.reserve(batch.size());
  for (Job& job : batch) operations.push_back(std::move(job.operation));

  std::vector<Table::Applied> applied;
  try {
    applied = table().apply(operations);
  } catch (const std::exception& error) {
    healthy_ = false;
    // A commit that failed may be in the log all the same. A busy file has taken nothing.
    const auto* const from_sqlite = dynamic_cast<const Error*>(&error);
    core::Answer failure{.error = describe(error)};
    if (from_sqlite == nullptr || !from_sqlite->busy) failure.in_doubt_until = core::Instant{};
    for (const Job& job : batch) job.handler(failure);
    return;
  }
  healthy_ = true;
  for (std::size_t i = 0; i < batch.size(); ++i) {
    batch[i].handler(std::move(applied[i].answer));
    note(operations[i].key, applied[i].awaited_fence);
  }
}

void Writer::note(const std::string& key, std::uint64_t awaited_fence) {
  const std::scoped_lock lock{mutex_};
  const auto watch = watches_.find(key);
  if (watch == watches_.end()) return;
  const std::uint64_t before = std::exchange(watch->second.awaited_fence, awaited_fence);
  if (before == 0 || before == awaited_fence) return;
  for (const auto& [watcher, announce] : watch->second.watchers) announce();
}

void Writer::look_for_settlements() {
  next_look_ = Clock::now() + look_interval;
  std::vector<std::string> keys;
  {
    const std::scoped_lock lock{mutex_};
    for (const auto& [key, watch] : watches_) keys.push_back(key);
  }
  if (keys.empty() || !table().changed_elsewhere()) return;
  for (const std::string& key : keys) note(key, table().awaited_fence(key));
}

void Writer::sweep() {
  next_sweep_ = Clock::now() + std::chrono::seconds{1};
  const bool has_work = table().has_expired_rows();
  if (!has_work && healthy_) return;
  table().apply({});
  healthy_ = true;
  if (has_work) next_sweep_ = Clock::now() + milliseconds{5};
}

}  // namespace onceguard::stores::sqlite
