#include "runtime/wait_queues.h"

#include <utility>

namespace onceguard::runtime {

void WaitQueues::join(const std::string& key, const std::shared_ptr<Waiter>& waiter, core::Duration lease_left) {
  const auto [entry, is_new] = queues_.try_emplace(key, loop_);
  Queue& queue = entry->second;
  if (!waiter->place_) waiter->place_ = queue.waiters.insert(queue.waiters.end(), waiter);
  if (queue.waiters.front() == waiter) queue.lease_end.set_after(lease_left);
  if (is_new) store_.watch(key, [&queue] { queue.wake_first(); });
}

void WaitQueues::leave(const std::string& key, Waiter& waiter) {
  const auto place = std::exchange(waiter.place_, std::nullopt);
  if (!place) return;
  Queue& queue = queues_.at(key);
  const bool was_first = *place == queue.waiters.begin();
  queue.waiters.erase(*place);
  if (queue.waiters.empty()) {
    close(key);
  } else if (was_first) {
    queue.wake_first();  // its claim also asks the new holder to announce its settlement
  }
}

void WaitQueues::leave_and_wake_all(const std::string& key, Waiter& waiter) {
  if (!waiter.place_) return;
  const auto waiters = std::move(queues_.at(key).waiters);
  close(key);
  for (const auto& other : waiters) {
    other->place_.reset();
    if (other.get() != &waiter) other->wake();
  }
}

std::size_t WaitQueues::waiters() const {
  std::size_t count = 0;
  for (const auto& [key, queue] : queues_) count += queue.waiters.size();
  return count;
}

void WaitQueues::close(const std::string& key) {
  store_.unwatch(key);
  queues_.erase(key);
}

}  // namespace onceguard::runtime
