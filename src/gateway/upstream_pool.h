#pragma once

#include <deque>
#include <list>
#include <memory>

#include "config/settings.h"
#include "gateway/idle_timer.h"
#include "gateway/message_reader.h"
#include "net/dialer.h"

namespace onceguard::gateway {

// One connection to the upstream.
struct UpstreamConnection : core::NonMovable {
  UpstreamConnection(net::Stream connection, core::Loop& loop, std::size_t head_limit);

  // Before a request is sent on it. Empty while it is connected, or may yet be.
  [[nodiscard]] std::string why_unusable() const;

  net::Stream stream;
  MessageReader reader;
  IdleTimer idle_timer;
  bool timed_out = false;
  core::Instant idle_since;
  core::Task on_change;
};

// One loop's idle connections to one address. None is used again after a second: the longer one idles, the likelier it
// is that the upstream closes it just as a request goes out, and such a request cannot be sent again.
class UpstreamPool : core::NonMovable {
 public:
  // An empty `ip` stands for whatever addresses the dialer finds.
  UpstreamPool(net::EventLoop& loop, net::Dialer dialer, std::string ip, const config::Limits& limits);

  // A new one is still connecting.
  std::unique_ptr<UpstreamConnection> take(core::Task on_change);
  std::unique_ptr<UpstreamConnection> open(core::Task on_change);
  // Lets the upstream close first. The side that closes first keeps its port in TIME_WAIT, and we would run out of
  // ports.
  void await_close(std::unique_ptr<UpstreamConnection> connection);
  // For a connection that is between two requests.
  void put_back(std::unique_ptr<UpstreamConnection> connection);

 private:
  void close_stale();

  net::EventLoop& loop_;
  std::size_t head_limit_;
  net::Dialer dialer_;
  std::string ip_;
  std::deque<std::unique_ptr<UpstreamConnection>> idle_;  // the freshest last
  std::list<std::unique_ptr<UpstreamConnection>> closing_;
  core::Timer sweep_;
};

}  // namespace onceguard::gateway
