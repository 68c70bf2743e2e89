#pragma once

#include <deque>
#include <functional>
#include <string>
#include <vector>

#include "runtime/claim_stack.h"
#include "stores/memory/memory_session.h"
#include "support/operations.h"
#include "support/recording_log.h"
#include "support/virtual_loop.h"

namespace onceguard::runtime {

// The memory store at the end of a wire that a test can watch, slow down and cut.
class Wire final : public core::StoreSession {
 public:
  enum class Fault : std::uint8_t { none, refuses, overloaded, loses_answers };
  static constexpr core::Duration doubt = std::chrono::seconds{2};

  Wire(stores::MemoryTable& table, testing::VirtualLoop& loop) : loop_{loop}, store_{table, loop} {}

  void send(core::Operation operation, AnswerHandler handler) override;
  void watch(const std::string& key, core::Task wake) override;
  void unwatch(const std::string& key) override;
  void on_recovery(core::Task task) override { recover = std::move(task); }

  void go_deaf(const std::string& key) { store_.unwatch(key); }

  // Such as "claim a", for all that was sent since the last call.
  std::vector<std::string> take_sent();

  Fault fault = Fault::none;
  core::Duration answer_delay{};
  std::vector<core::Operation> sent;
  int watches = 0;
  core::Task recover;

 private:
  testing::VirtualLoop& loop_;
  stores::MemorySession store_;
};

// What became of one ClaimStack.
struct Attempt {
  std::shared_ptr<ClaimStack> stack;
  int answers = 0;
  std::optional<ClaimStack::Refused> refused;

  // "pending", "acquired" or the outcome of the refusal.
  [[nodiscard]] std::string_view state() const;
  [[nodiscard]] Hold& hold() const { return *stack->held().at(0).hold; }
};

// A lease of 9s, a ttl of an hour and a max_hold of a minute.
Demand demand(std::string key, Mode mode, core::Duration wait = {});

// An engine on a virtual clock. Its store is shared with a rival, who stands for any other process.
class Rig {
 public:
  // Each of these also runs whatever is then due.
  Attempt& attempt(std::vector<Demand> demands);
  void settle(Attempt& attempt, core::Verb verb, const core::SharedBytes& reply = nullptr);
  core::Verdict rival(const Demand& demand, core::Verb verb = core::Verb::claim, core::SharedBytes reply = nullptr);

  testing::VirtualLoop loop;
  testing::RecordingLog log;
  stores::MemoryTable table{256 * core::mib, [this] { return core::StoreTime{loop.now().time_since_epoch()}; }};
  Engine engine{loop, std::make_unique<Wire>(table, loop), log, {}};
  Wire& wire = dynamic_cast<Wire&>(engine.store());

 private:
  std::deque<Attempt> attempts_;
};

}  // namespace onceguard::runtime
