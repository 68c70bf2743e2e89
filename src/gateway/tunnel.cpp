#include "gateway/tunnel.h"

#include <utility>

namespace onceguard::gateway {

Tunnel::Tunnel(net::Stream client, net::Stream upstream, core::Loop& loop, core::Duration stall_limit,
               const core::Task& on_change)
    : client_{std::move(client)},
      upstream_{std::move(upstream)},
      stall_limit_{stall_limit},
      idle_timer_{loop, [this, &on_change] {
                    stalled_ = true;
                    on_change();
                  }} {
  for (End* end : {&client_, &upstream_}) {
    end->stream.on_change(on_change);
    end->stream.probe_when_idle();
  }
}

void Tunnel::advance() {
  copy(client_.stream, upstream_);
  copy(upstream_.stream, client_);
  const auto must_act = [](const End& end) { return end.stream.unsent() > 0 || end.end_sent || end.stream.failed(); };
  if (must_act(client_) || must_act(upstream_)) {
    idle_timer_.arm(stall_limit_, client_.stream.sent() + upstream_.stream.sent());
  } else {
    idle_timer_.cancel();
  }
}

void Tunnel::copy(net::Stream& from, End& to) {
  if (to.stream.unsent() <= net::Stream::window) {
    to.stream.output() += from.input();
    from.consume(from.input().size());
  }
  to.stream.flush();
  if (from.ended() && from.input().empty() && to.stream.unsent() == 0 && !std::exchange(to.end_sent, true)) {
    to.stream.finish_sending();
  }
}

bool Tunnel::finished() const {
  const auto is_over = [](const End& end) { return end.end_sent || end.stream.failed(); };
  return stalled_ || (is_over(client_) && is_over(upstream_));
}

}  // namespace onceguard::gateway
