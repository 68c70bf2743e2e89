#include "gateway/client.h"

#include <utility>

namespace onceguard::gateway {

Client::Client(Context& context, net::Stream stream, std::string_view peer_ip, core::Task on_finished)
    : context_{context},
      peer_ip_{http::plain_ip(peer_ip)},
      on_finished_{std::move(on_finished)},
      on_change_{[this] { advance(); }},
      connection_{context.budgets.connections},
      excess_connection_{context.budgets.excess_connections},
      link_{std::move(stream), context.loop, context.settings, context.log, on_change_} {
  count_connection();
  if (over_limit_ && !excess_connection_.resize(1)) link_.refuse_unread();
}

void Client::count_connection() {
  over_limit_ = !connection_.resize(1);
  if (!over_limit_) excess_connection_.resize(0);
}

void Client::advance() {
  changed_ = true;
  if (std::exchange(advancing_, true)) return;
  try {
    while (std::exchange(changed_, false)) take_turn();
  } catch (...) {
    advancing_ = false;
    link_.cut();
    link_.tend();
    throw;
  }
  advancing_ = false;
  if (link_.closed() && !exchange_ && on_finished_) std::exchange(on_finished_, nullptr)();
}

void Client::take_turn() {
  if (context_.draining) link_.make_last();
  while (exchange_ || link_.read_head()) {
    if (!exchange_) {
      if (over_limit_) count_connection();
      exchange_ = std::make_unique<Exchange>(context_, link_, peer_ip_, on_change_);
      if (over_limit_) exchange_->refuse_connection();
    }
    exchange_->advance();
    // An exchange keeps its share of the budget for as long as much of its reply is unsent.
    if (!exchange_->finished() || link_.congested()) break;
    exchange_.reset();
  }
  const bool held_back = link_.congested();
  link_.tend();
  if (held_back && !link_.congested()) changed_ = true;
  if (link_.closed() && !tunnelling()) connection_.resize(0);
}

}  // namespace onceguard::gateway
