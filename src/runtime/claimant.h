#pragma once

#include <functional>
#include <memory>
#include <string>

#include "core/terms.h"
#include "onceguard/basics.h"
#include "runtime/hold.h"

namespace onceguard::runtime {

enum class KeyKind : std::uint8_t {
  current,
  legacy,            // the key that version 0.1 makes of the same request
  legacy_if_stored,  // the same, but claimed only if the store has it
};

// A key to claim, and on what terms.
struct Demand {
  core::Terms terms;
  std::string key;
  core::Digest fingerprint{};
  std::optional<core::Digest> legacy_fingerprint;
  KeyKind kind = KeyKind::current;
};

// Why the work does not run.
struct Refusal {
  Outcome outcome = Outcome::store_unavailable;
  core::Duration retry_after{};  // zero where trying again will not help
  core::SharedBytes reply;       // replayed
  std::string cause;             // store_unavailable; for the log, not for the caller
};

// It has no owner yet.
core::Operation claim_for(const core::Terms& terms, std::string key, const core::Digest& fingerprint);

Refusal refusal_for(core::Answer answer);
// Whether the work runs all the same, unguarded. That is logged.
bool passes_despite(const Refusal& refusal, const core::Terms& terms, std::string_view key, core::Log& log);
Refusal store_unavailable(std::string cause);
inline Refusal lapsed_before_work() { return store_unavailable("the lease lapsed before the work could start"); }

// One attempt to claim a key, with its wait for the present holder.
class Claimant final : public WaitingRoom::Waiter, public std::enable_shared_from_this<Claimant> {
 public:
  // Gets a hold, or null and a refusal.
  using Handler = std::function<void(std::shared_ptr<Hold>, Refusal)>;

  Claimant(Engine& engine, const core::Terms& terms, core::Operation claim, Handler handler);

  // The handler is called once, on a later turn.
  void start();

  // Ends a wait as `in_progress`, and rules out one that has not begun.
  void stop_waiting();

  void look_again() override;

 private:
  void look();
  void on_answer(core::Instant sent, core::Answer answer);
  void on_in_progress(core::Duration lease_left);
  void stand_in_line(core::Duration lease_left);
  void on_deadline();
  void finish(std::shared_ptr<Hold> hold, Refusal refusal);

  Engine& engine_;
  core::Operation claim_;
  core::Duration max_hold_;
  core::Instant wait_until_;
  Handler handler_;
  bool looking_ = false;
  bool woken_while_looking_ = false;
  bool has_waited_ = false;
  bool stopped_ = false;
  core::Timer deadline_;
};

}  // namespace onceguard::runtime
