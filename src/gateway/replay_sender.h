#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "gateway/budget.h"
#include "gateway/client_connection.h"

namespace onceguard::gateway {

// Counts each stored reply that one loop is sending against `limits.buffered`: once, however many clients get it.
class ReplayBudget : core::NonMovable {
 public:
  explicit ReplayBudget(Budget& budget) : budget_{budget} {}

  // The reply is counted for as long as the result lives. Null if there is no room.
  std::shared_ptr<const void> reserve(const core::SharedBytes& stored);

 private:
  struct Reservation;

  Budget& budget_;
  std::map<const std::string*, std::weak_ptr<Reservation>> reservations_;
};

// Sends the body of a large stored reply no faster than the client reads, so that it is never copied whole.
class ReplaySender {
 public:
  ReplaySender(std::string_view body, std::shared_ptr<const void> reservation)
      : rest_{body}, reservation_{std::move(reservation)} {}

  // True once there is nothing more to send.
  bool advance(ClientConnection& client);

 private:
  std::string_view rest_;
  std::shared_ptr<const void> reservation_;  // also keeps the body alive
};

}  // namespace onceguard::gateway
