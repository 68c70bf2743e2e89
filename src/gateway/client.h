#pragma once

#include <memory>
#include <string>

#include "gateway/exchange.h"

namespace onceguard::gateway {

// Runs one connection's exchanges, one after the other. It outlives the connection while an exchange still has
// claims to settle.
//
// Everything below it is level-triggered: whatever may have changed calls advance(), and each part then looks at
// its state and does what it can.
class Client : core::Pinned {
 public:
  // Calls `on_finished` once, when there is nothing left to do. It must not destroy the client before it returns.
  Client(Context& context, net::Stream stream, std::string_view peer_ip, core::Task on_finished);

  void advance();
  [[nodiscard]] bool tunnelling() const { return exchange_ && exchange_->tunnelling(); }

 private:
  void take_turn();
  void count_connection();

  Context& context_;
  std::string peer_ip_;
  core::Task on_finished_;
  core::Task on_change_;
  Budget::Share connection_;
  Budget::Share excess_connection_;
  bool over_limit_ = true;
  ClientLink link_;
  std::unique_ptr<Exchange> exchange_;
  bool advancing_ = false;
  bool changed_ = false;
};

}  // namespace onceguard::gateway
