#pragma once

#include "gateway/idle_timer.h"
#include "net/stream.h"

namespace onceguard::gateway {

// Copies bytes both ways after a WebSocket upgrade. It may idle for as long as both peers like.
class Tunnel : core::NonMovable {
 public:
  // `stall_limit` is for a peer that does not read, or does not close after the other has.
  Tunnel(net::Stream client, net::Stream upstream, core::Loop& loop, core::Duration stall_limit,
         const core::Task& on_change);

  void advance();
  [[nodiscard]] bool finished() const;

 private:
  struct End {
    net::Stream stream;
    bool end_sent = false;
  };

  static void copy(net::Stream& from, End& to);

  End client_;
  End upstream_;
  core::Duration stall_limit_;
  bool stalled_ = false;
  IdleTimer idle_timer_;
};

}  // namespace onceguard::gateway
