#include "receipts/check_queue.h"

#include <algorithm>

namespace onceguard::receipts {
namespace {

using core::ReceiptQuery;
using Priority = CheckQueue::Priority;

struct Bounds {
  std::size_t running;
  std::ptrdiff_t queued;
};
constexpr std::array<Bounds, 3> bounds{{{connections_per_database, 1024}, {1, 256}, {2, 256}}};
static_assert(bounds[1].running + bounds[2].running < connections_per_database);

constexpr std::size_t index_of(Priority priority) { return static_cast<std::size_t>(priority); }

Priority priority_of(const core::ReceiptRequest& request) {
  if (request.query == ReceiptQuery::find || request.query == ReceiptQuery::audit) return Priority::read;
  return request.in_background ? Priority::background : Priority::urgent;
}

}  // namespace

bool CheckQueue::add(const core::ReceiptRequest& request, const Handler& handler, Clock::time_point now) {
  const Priority priority = priority_of(request);
  // A void's answer is final, so it also holds for a caller that came after the void began.
  const auto is_same_void = [&](const Job& job) {
    return job.request.query == ReceiptQuery::find_or_void && job.request.receipt.text() == request.receipt.text();
  };
  auto job = request.query == ReceiptQuery::find_or_void ? std::ranges::find_if(jobs_, is_same_void) : jobs_.end();
  if (job == jobs_.end()) {
    if (std::ranges::count(jobs_, priority, &Job::priority) >= bounds.at(index_of(priority)).queued) return false;
    job = jobs_.insert(jobs_.end(), Job{request, priority});
  }
  job->priority = std::min(job->priority, priority);
  job->waiters.push_back({now + core::check_timeout, handler});
  return true;
}

CheckQueue::Job* CheckQueue::start_next() {
  for (const Priority priority : {Priority::urgent, Priority::background, Priority::read}) {
    std::size_t& running = running_.at(index_of(priority));
    if (running >= bounds.at(index_of(priority)).running) continue;
    const auto job = std::ranges::find_if(
        jobs_, [&](const Job& it) { return it.priority == priority && !running_keys_.contains(it.request.key); });
    if (job == jobs_.end()) continue;
    running_keys_.insert(job->request.key);
    ++running;
    job->running_as = priority;
    return &*job;
  }
  return nullptr;
}

std::vector<CheckQueue::Handler> CheckQueue::finish(Job& job, bool timed_out, Clock::time_point now) {
  running_keys_.erase(job.request.key);
  --running_.at(index_of(job.running_as.value()));
  const auto waiting =
      std::ranges::find_if(job.waiters, [&](const Waiter& it) { return timed_out && now < it.deadline; });
  std::vector<Handler> answered;
  std::transform(job.waiters.begin(), waiting, std::back_inserter(answered),
                 [](Waiter& it) { return std::move(it.handler); });
  job.waiters.erase(job.waiters.begin(), waiting);

  const auto place = std::ranges::find_if(jobs_, [&](const Job& it) { return &it == &job; });
  if (job.waiters.empty()) {
    jobs_.erase(place);
  } else {
    jobs_.splice(jobs_.end(), jobs_, place);  // so that open transactions cannot hold up other checks
  }
  return answered;
}

}  // namespace onceguard::receipts
