#pragma once

#include <deque>
#include <list>
#include <memory>

#include "config/settings.h"
#include "gateway/message_reader.h"
#include "gateway/patience.h"
#include "net/dialer.h"

namespace onceguard::gateway {

// One connection to the upstream.
struct UpstreamLink : core::Pinned {
  UpstreamLink(net::Stream connection, core::Loop& loop, std::size_t head_limit);

  net::Stream stream;
  MessageReader reader;
  Patience patience;
  bool timed_out = false;
  core::Instant idle_since;
  core::Task on_change;
};

// One loop's idle connections. None is used again after a second: the longer one idles, the likelier it is that the
// upstream closes it just as a request goes out, and such a request cannot be sent again.
class UpstreamPool : core::Pinned {
 public:
  UpstreamPool(net::EventLoop& loop, const config::Settings& settings);

  // A new one is still connecting.
  std::unique_ptr<UpstreamLink> take(core::Task on_change);
  std::unique_ptr<UpstreamLink> open(core::Task on_change);
  // Gives the upstream a moment to close first. The side that does keeps its port for a minute, and we would run out.
  void await_close(std::unique_ptr<UpstreamLink> link);
  // For a link that is between two exchanges.
  void put_back(std::unique_ptr<UpstreamLink> link);

 private:
  void close_stale();

  net::EventLoop& loop_;
  std::size_t head_limit_;
  net::Dialer dialer_;
  std::deque<std::unique_ptr<UpstreamLink>> idle_;  // the freshest last
  std::list<std::unique_ptr<UpstreamLink>> closing_;
  core::Timer sweep_;
};

}  // namespace onceguard::gateway
