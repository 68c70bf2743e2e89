#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/engine.h"
#include "stores/session.h"

namespace onceguard::receipts {

class Heartbeat;

// Finds one guard's unknown keys, which a process that died could not report, and hands them to runtime::UnknownKeys.
//
// A scan reads every key, so it needs a reason: a heartbeat that has stopped, or an hour without a scan. The process
// that claims that reason's key in the store does the scan. If it dies too, that claim lapses, and another takes over.
class KeyScanner : public std::enable_shared_from_this<KeyScanner> {
 public:
  KeyScanner(runtime::Engine& engine, stores::Session& session, std::string guard, core::ClaimPolicy policy);

  void use(core::ClaimPolicy policy);

 private:
  void step();
  void look_for_reasons();
  void claim(core::Operation reason);
  void on_reason_answered();
  void read_page();
  void inspect_some();
  void end_scan();
  // Calls `handler` only if this object still exists.
  void send(core::Operation operation, core::StoreSession::AnswerHandler handler);

  runtime::Engine& engine_;
  stores::Session& session_;
  std::string guard_;
  core::ClaimPolicy policy_;
  std::shared_ptr<Heartbeat> heartbeat_;
  std::vector<core::Operation> reasons_;  // the claims that this scan holds
  bool url_changed_ = false;
  bool scanning_ = false;
  core::Instant renewed_;
  core::Instant scan_begins_;
  std::optional<std::string> cursor_;
  std::vector<std::string> keys_;
  std::size_t awaited_ = 0;
  core::Instant next_step_;
  core::Timer timer_;
};

}  // namespace onceguard::receipts
