#pragma once

#include <memory>

#include "core/log.h"
#include "core/store_session.h"
#include "runtime/claim_coalescer.h"
#include "runtime/settler.h"
#include "runtime/waiting_room.h"

namespace onceguard::runtime {

std::array<char, 16> random_bytes();
core::Owner random_owner();
// The owner token that is `count` past `first`.
core::Owner nth_owner(core::Owner first, std::uint64_t count);

// What all the claims on one loop share. It must outlive their use.
class Engine : core::Pinned {
 public:
  // `first_owner` must be random: the owner tokens of this engine count up from it.
  Engine(core::Loop& loop, std::unique_ptr<core::StoreSession> store, core::Log& log, const core::Owner& first_owner)
      : loop_{loop},
        store_{std::move(store)},
        log_{log},
        coalescer_{*store_},
        settler_{loop, *store_, log, {}},
        waiting_room_{loop, *store_},
        owner_{first_owner} {}

  core::Loop& loop() { return loop_; }
  core::StoreSession& store() { return *store_; }
  core::Log& log() { return log_; }
  ClaimCoalescer& coalescer() { return coalescer_; }
  Settler& settler() { return settler_; }
  WaitingRoom& waiting_room() { return waiting_room_; }

  core::Owner new_owner() { return owner_ = nth_owner(owner_, 1); }

  // Claims that were acquired and are not yet being settled.
  std::size_t& holds() { return holds_; }

 private:
  core::Loop& loop_;
  std::unique_ptr<core::StoreSession> store_;
  core::Log& log_;
  ClaimCoalescer coalescer_;
  Settler settler_;
  WaitingRoom waiting_room_;
  core::Owner owner_;
  std::size_t holds_ = 0;
};

}  // namespace onceguard::runtime
