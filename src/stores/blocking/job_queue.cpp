#include "stores/blocking/job_queue.h"

#include <algorithm>

#include "core/units.h"

namespace onceguard::stores::blocking {
namespace {

constexpr std::size_t max_queued_bytes = 320 * core::mib;  // enough for the largest reply
constexpr std::size_t max_batch_jobs = 512;
constexpr std::size_t max_batch_bytes = 16 * core::mib;  // the last job may go past it

std::size_t cost_of(const core::Operation& operation) { return 4 * core::kib + core::size_of(operation.reply); }

}  // namespace

bool JobQueue::has_space_for(const core::Operation& operation) const {
  return bytes_ + cost_of(operation) <= max_queued_bytes;
}

void JobQueue::push(Job job) {
  bytes_ += cost_of(job.operation);
  new_.push_back(std::move(job));
}

void JobQueue::defer(std::vector<Job> jobs) {
  for (Job& job : jobs) {
    bytes_ += cost_of(job.operation);
    const auto place = std::ranges::upper_bound(deferred_, job.deadline, {}, &Job::deadline);
    deferred_.insert(place, std::move(job));
  }
}

std::vector<JobQueue::Job> JobQueue::take_timed_out(Clock::time_point now) {
  std::vector<Job> timed_out;
  for (std::deque<Job>* jobs : {&deferred_, &new_}) {
    while (!jobs->empty() && jobs->front().deadline <= now) timed_out.push_back(pop(*jobs));
  }
  return timed_out;
}

std::vector<JobQueue::Job> JobQueue::take_batch(bool with_deferred) {
  std::vector<Job> batch;
  const std::size_t bytes_before = bytes_;
  while (with_deferred && !deferred_.empty() && batch.size() < max_batch_jobs / 2) batch.push_back(pop(deferred_));
  while (!new_.empty() && batch.size() < max_batch_jobs && bytes_before - bytes_ < max_batch_bytes) {
    batch.push_back(pop(new_));
  }
  return batch;
}

JobQueue::Job JobQueue::pop(std::deque<Job>& jobs) {
  Job job = std::move(jobs.front());
  jobs.pop_front();
  bytes_ -= cost_of(job.operation);
  return job;
}

}  // namespace onceguard::stores::blocking
