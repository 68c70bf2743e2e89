#pragma once

#include <list>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>

#include "core/store_session.h"

namespace onceguard::runtime {

// A queue of waiters for each key. A queue has one watch on the store, and only its first waiter is woken, so handing
// over a lock costs the same however many wait.
class WaitQueues : core::NonMovable {
 public:
  class Waiter {
   public:
    virtual ~Waiter() = default;
    // Must not join or leave a queue before it returns.
    virtual void wake() = 0;

   private:
    friend class WaitQueues;
    std::optional<std::list<std::shared_ptr<Waiter>>::iterator> place_;
  };

  WaitQueues(core::Loop& loop, core::StoreSession& store) : loop_{loop}, store_{store} {}

  // A waiter that is already in the queue keeps its place. A holder that dies announces nothing, so the first waiter is
  // also woken when that holder's lease ends.
  void join(const std::string& key, const std::shared_ptr<Waiter>& waiter, core::Duration lease_left);

  void leave(const std::string& key, Waiter& waiter);

  // For a waiter that got a final answer: the others will get the same.
  void leave_and_wake_all(const std::string& key, Waiter& waiter);

  void wake_first(const std::string& key) const { queues_.at(key).wake_first(); }

  void wake_first_of_each() const {
    for (const auto& [key, queue] : queues_) queue.wake_first();
  }
  [[nodiscard]] bool has_queue(const std::string& key) const { return queues_.contains(key); }
  [[nodiscard]] std::size_t waiters() const;

 private:
  struct Queue {
    explicit Queue(core::Loop& loop) : lease_end{loop, [this] { wake_first(); }} {}
    void wake_first() const { waiters.front()->wake(); }

    std::list<std::shared_ptr<Waiter>> waiters;
    core::Timer lease_end;
  };

  void close(const std::string& key);

  core::Loop& loop_;
  core::StoreSession& store_;
  std::unordered_map<std::string, Queue> queues_;
};

}  // namespace onceguard::runtime
