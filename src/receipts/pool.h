#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

#include "receipts/check_queue.h"
#include "receipts/source.h"

namespace onceguard::receipts {

// The threads that talk to one database. Each connects when it first has work, and disconnects when it is idle.
class Pool : core::NonMovable {
 public:
  explicit Pool(Connector connector);
  ~Pool();

  // As core::ReceiptDatabases::ask().
  void ask(const core::ReceiptRequest& request, const CheckQueue::Handler& handler);
  // No request is waiting or running.
  [[nodiscard]] bool is_idle();

 private:
  void run(const std::stop_token& stop);
  core::ReceiptAnswer answer(std::unique_ptr<Source>& source, const core::ReceiptRequest& request,
                             const std::stop_token& stop);

  Connector connector_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  CheckQueue queue_;
  std::vector<std::jthread> threads_;
};

}  // namespace onceguard::receipts
