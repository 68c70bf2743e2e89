#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/engine.h"
#include "stores/session.h"

namespace onceguard::receipts {

// Finds one guard's unknown keys, which a process that died could not report, and hands them to runtime::UnknownKeys.
// The processes that share a store scan one at a time: a scan holds a window key there.
class KeyScanner : public std::enable_shared_from_this<KeyScanner> {
 public:
  KeyScanner(runtime::Engine& engine, stores::Session& session, const std::string& guard, core::ClaimPolicy policy);

  void use(core::ClaimPolicy policy) { policy_ = std::move(policy); }

 private:
  void step();
  void take_lock();
  void read_page();
  void inspect_some();
  void end_scan();
  // Calls `handler` only if this object still exists.
  void send(core::Operation operation, core::StoreSession::AnswerHandler handler);

  runtime::Engine& engine_;
  stores::Session& session_;
  std::string prefix_;
  core::ClaimPolicy policy_;
  core::Operation scan_lock_;
  bool has_lock_ = false;
  core::Instant renewed_;
  std::optional<std::string> cursor_;
  std::vector<std::string> keys_;
  std::size_t awaited_ = 0;
  core::Instant next_step_;
  core::Timer timer_;
};

}  // namespace onceguard::receipts
