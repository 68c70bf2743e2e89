#pragma once

#include <memory>
#include <string>

#include "runtime/engine.h"

namespace onceguard::receipts {

inline constexpr std::size_t heartbeat_slots = 64;
inline constexpr core::Duration heartbeat_lease = std::chrono::seconds{5};

// The claim for one of a guard's slots, without its owner. No guard's name has a '.', so no request has this key.
core::Operation slot_claim(const std::string& guard, std::size_t slot, const core::ClaimPolicy& policy);

// Holds the first free slot in the store, and never releases it. When this process ends, the slot becomes unknown,
// which tells the others that it may have left unknown keys.
class Heartbeat : public std::enable_shared_from_this<Heartbeat> {
 public:
  Heartbeat(runtime::Engine& engine, core::StoreSession& store, std::string guard, core::ClaimPolicy policy);

 private:
  void send();
  void on_answer(core::Verdict verdict);

  runtime::Engine& engine_;
  core::StoreSession& store_;
  std::string guard_;
  core::ClaimPolicy policy_;
  std::size_t slot_ = 0;
  core::Operation operation_;
  core::Timer timer_;
};

}  // namespace onceguard::receipts
