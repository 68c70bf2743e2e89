#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "core/log.h"
#include "http/identify.h"
#include "runtime/claim_stack.h"

namespace onceguard::http {

// One request's way through its guards, for any front: identify(), claim(), and then, unless there is an answer(),
// the work and one way of settling. Each outcome is logged here. It must outlive the callbacks that it is given.
class Passage : core::Pinned {
 public:
  // It needs only the request's head. The body may be added before identify().
  Passage(std::shared_ptr<const Rules> rules, Request request, core::Log& log);

  Request& request() { return request_; }
  [[nodiscard]] const Rules& rules() const { return *rules_; }
  [[nodiscard]] bool needs_whole_request() const;
  [[nodiscard]] bool inflates_body() const;
  [[nodiscard]] bool is_guarded() const { return !matches_.guards.empty(); }

  [[nodiscard]] bool enforces() const;

  // For a body that cannot be held: `too_large` or `overloaded`. It sets answer(), unless the guards that need the
  // body only watch. Those then step aside, and the request goes on.
  void refuse_body(Outcome outcome);

  // Works out the keys. Any thread may call this.
  void identify();

  [[nodiscard]] bool has_keys() const { return !identity_.demands.empty(); }

  // Calls `done` on the engine's loop, or at once if there is nothing to claim.
  void claim(runtime::Engine& engine, core::Task done);
  void stop_waiting();

  // Once this is set, the work must not run.
  std::optional<Reply>& answer() { return answer_; }

  [[nodiscard]] bool holds_claims() const { return claims_ && !claims_->held().empty(); }
  // These three are for when it holds_claims().
  [[nodiscard]] std::uint64_t fence() const { return innermost().hold->fence(); }
  [[nodiscard]] const std::string& key() const { return claims_->demand(innermost().demand).key; }
  [[nodiscard]] core::Instant held_until() const { return claims_->held_until(); }
  [[nodiscard]] bool needs_whole_reply() const;

  // Ask just before the work starts. If a lease has lapsed, this sets answer(), and the keys need release().
  bool refuse_if_lapsed();

  // The ways of settling. Each calls `done` once the store has been told, or has failed to hear.
  // `headers` and `body` must live until then. `body` is empty if it was too large to hold.
  void settle(unsigned status, const Headers& headers, std::optional<std::string_view> body, core::Task done);
  void release(core::Task done);  // the work never started
  void abandon(core::Task done);  // it may still be running
  void drop(core::Task done);     // it is over, and gave no reply

  // The headers that go out with the work's own reply.
  Headers label(unsigned status, const Headers& headers);
  // Our own reply, where the work gave none.
  Reply failure(Outcome outcome, std::string cause);

 private:
  void settle_each(runtime::ClaimStack::Judge judge, core::Task done);
  void on_claims(const std::optional<runtime::ClaimStack::Refused>& refused);
  void refuse(const runtime::ClaimStack::Refused& refused);
  void waive(Outcome outcome, const Guard& guard, std::string_view key, std::string_view cause);
  Reply own_reply(const Problem& problem);
  void report(Outcome outcome, const Guard& guard, std::string_view key, unsigned status, std::string_view cause = {});
  [[nodiscard]] const runtime::ClaimStack::Held& innermost() const;
  [[nodiscard]] std::string_view key_held_by(const Guard& guard) const;

  std::shared_ptr<const Rules> rules_;
  Request request_;
  core::Log& log_;
  Matches matches_;
  Identity identity_;
  std::shared_ptr<runtime::ClaimStack> claims_;
  std::vector<std::size_t> acquired_;  // the demands that the work runs under, kept past their settlement
  std::vector<const Guard*> waived_;
  std::optional<Reply> answer_;
};

}  // namespace onceguard::http
