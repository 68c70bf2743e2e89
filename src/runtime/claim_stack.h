#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "runtime/claimant.h"

namespace onceguard::runtime {

// The claims that one piece of work runs under: acquired in order, all or none, and settled in reverse.
class ClaimStack : public std::enable_shared_from_this<ClaimStack> {
 public:
  struct Refused {
    std::size_t demand = 0;
    Refusal refusal;
  };
  struct Held {
    std::size_t demand = 0;
    std::shared_ptr<Hold> hold;
  };
  using Handler = std::function<void(std::optional<Refused>)>;
  using Judge = std::function<Settlement(std::size_t demand)>;

  // There must be at least one demand.
  ClaimStack(Engine& engine, std::vector<Demand> demands) : engine_{engine}, demands_{std::move(demands)} {}

  // Calls `handler` once, on a later turn. After a refusal the earlier claims have already been released.
  void acquire(Handler handler);

  void stop_waiting();

  // Outermost first. A demand that passes on a store error has none.
  [[nodiscard]] const std::vector<Held>& held() const { return held_; }
  // What guards that only watch would have answered.
  [[nodiscard]] const std::vector<Refused>& waived() const { return waived_; }
  [[nodiscard]] const Demand& demand(std::size_t index) const { return demands_.at(index); }

  // Ask just before the work starts: a wait or a pause since a claim may have outlasted its lease.
  [[nodiscard]] std::optional<Refused> find_lapsed() const;

  // When the last of the claims reaches its `max_hold`.
  [[nodiscard]] core::Instant held_until() const;

  // Calls `done` once the store has been told, or has failed to hear; at once if nothing is held.
  void settle(Judge judge, core::Task done);
  void release(core::Task done);

 private:
  void advance_to(std::size_t index);
  void claim(std::size_t index);
  void on_claim(std::size_t index, std::shared_ptr<Hold> hold, Refusal refusal);

  Engine& engine_;
  std::vector<Demand> demands_;
  std::vector<Held> held_;
  std::vector<Refused> waived_;
  std::weak_ptr<Claimant> claimant_;
  Handler handler_;
  bool may_wait_ = true;
};

}  // namespace onceguard::runtime
