#include "receipts/pool.h"

namespace onceguard::receipts {
namespace {

using core::CheckResult;
using Clock = CheckQueue::Clock;

constexpr std::chrono::seconds longest_idle{60};
// A database can report a lock as busy at once, with no wait.
constexpr std::chrono::milliseconds shortest_try{20};

}  // namespace

Pool::Pool(Connector connector) : connector_{std::move(connector)} {
  for (std::size_t i = 0; i < connections_per_database; ++i) {
    threads_.emplace_back([this](const std::stop_token& stop) { run(stop); });
  }
}

Pool::~Pool() {
  for (std::jthread& thread : threads_) thread.request_stop();
}

void Pool::ask(const core::ReceiptRequest& request, const CheckQueue::Handler& handler) {
  std::unique_lock lock{mutex_};
  const bool added = queue_.add(request, handler, Clock::now());
  lock.unlock();
  added ? changed_.notify_one() : handler({CheckResult::overloaded, "too many checks are waiting for the database"});
}

bool Pool::is_idle() {
  const std::scoped_lock lock{mutex_};
  return queue_.empty();
}

void Pool::run(const std::stop_token& stop) {
  std::unique_ptr<Source> source;
  while (!stop.stop_requested()) {
    std::unique_lock lock{mutex_};
    CheckQueue::Job* job = nullptr;
    changed_.wait_for(lock, stop, longest_idle, [&] { return (job = queue_.start_next()) != nullptr; });
    const Clock::time_point began = Clock::now();
    const bool is_wanted = job != nullptr && began < job->waiters.back().deadline;
    lock.unlock();
    if (job == nullptr) {
      source.reset();
      continue;
    }
    const core::ReceiptAnswer result = is_wanted
                                           ? answer(source, job->request, stop)
                                           : core::ReceiptAnswer{CheckResult::timeout, "all connections were busy"};
    const bool timed_out = result.result == CheckResult::timeout;
    if (timed_out && is_wanted) std::this_thread::sleep_until(began + shortest_try);

    lock.lock();
    const std::vector<CheckQueue::Handler> handlers = queue_.finish(*job, timed_out, Clock::now());
    const bool others_wait = !queue_.empty();
    lock.unlock();
    if (others_wait) changed_.notify_one();
    for (const CheckQueue::Handler& handler : handlers) handler(result);
  }
}

core::ReceiptAnswer Pool::answer(std::unique_ptr<Source>& source, const core::ReceiptRequest& request,
                                 const std::stop_token& stop) {
  // The server may have closed a connection while it was idle. Every query is safe to send twice.
  for (bool may_retry = source != nullptr;; may_retry = false) {
    try {
      if (!source) source = connector_(stop);
      return source->ask(request);
    } catch (const CheckError& error) {
      if (error.result != CheckResult::timeout) source.reset();
      if (error.result != CheckResult::unreachable || !may_retry || stop.stop_requested())
        return {error.result, error.what()};
    } catch (const std::exception& error) {
      source.reset();
      return {CheckResult::failed, error.what()};
    }
  }
}

}  // namespace onceguard::receipts
