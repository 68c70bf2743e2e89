#include "gateway/upstream_pool.h"

#include <algorithm>

namespace onceguard::gateway {
namespace {

// Under a second, with room for the time that the last reply and the next request spend on their way.
constexpr core::Duration longest_idle = std::chrono::milliseconds{900};
constexpr core::Duration longest_close = std::chrono::milliseconds{20};

bool is_quiet(const UpstreamConnection& connection) {
  return !connection.stream.ended() && !connection.stream.failed() && connection.stream.input().empty() &&
         connection.stream.unsent() == 0;
}

}  // namespace

UpstreamConnection::UpstreamConnection(net::Stream connection, core::Loop& loop, std::size_t head_limit)
    : stream{std::move(connection)},
      reader{MessageReader::Expect::reply, head_limit},
      idle_timer{loop, [this] {
                   timed_out = true;
                   core::Task{on_change}();
                 }} {
  stream.read_ahead(std::max(net::Stream::window, head_limit));
  stream.on_change([this] {
    if (const core::Task task = on_change) task();  // a copy, as it may destroy this connection
  });
}

std::string UpstreamConnection::why_unusable() const {
  if (stream.failed()) return stream.failure();
  if (stream.ended()) return "the upstream closed the connection";
  return timed_out ? "no connection within timeouts.connect" : "";
}

UpstreamPool::UpstreamPool(net::EventLoop& loop, net::Dialer dialer, std::string ip, const config::Limits& limits)
    : loop_{loop},
      // `limits.headers` is for requests. Lowering it must not turn the upstream's replies into unknown results.
      head_limit_{std::max(limits.headers, config::Limits{}.headers)},
      dialer_{std::move(dialer)},
      ip_{std::move(ip)},
      sweep_{loop, [this] { close_stale(); }} {}

std::unique_ptr<UpstreamConnection> UpstreamPool::take(core::Task on_change) {
  std::unique_ptr<UpstreamConnection> connection;
  while (!connection && !idle_.empty()) {
    connection = std::move(idle_.back());
    idle_.pop_back();
    if (!is_quiet(*connection) || loop_.now() - connection->idle_since >= longest_idle) connection.reset();
  }
  if (!connection) return open(std::move(on_change));
  connection->on_change = std::move(on_change);
  return connection;
}

std::unique_ptr<UpstreamConnection> UpstreamPool::open(core::Task on_change) {
  auto connection = std::make_unique<UpstreamConnection>(dialer_.dial(ip_), loop_, head_limit_);
  connection->on_change = std::move(on_change);
  return connection;
}

void UpstreamPool::await_close(std::unique_ptr<UpstreamConnection> connection) {
  if (!is_quiet(*connection)) return;
  connection->idle_timer.cancel();
  connection->idle_timer.arm(longest_close, 0);
  const auto place = closing_.insert(closing_.end(), std::move(connection));
  (*place)->on_change = [this, place] { closing_.erase(place); };
}

void UpstreamPool::put_back(std::unique_ptr<UpstreamConnection> connection) {
  if (!is_quiet(*connection)) return;
  connection->on_change = nullptr;
  connection->idle_timer.cancel();
  connection->timed_out = false;
  connection->idle_since = loop_.now();
  sweep_.set_by(connection->idle_since + longest_idle);
  idle_.push_back(std::move(connection));
}

void UpstreamPool::close_stale() {
  while (!idle_.empty() && loop_.now() - idle_.front()->idle_since >= longest_idle) idle_.pop_front();
  if (!idle_.empty()) sweep_.set(idle_.front()->idle_since + longest_idle);
}

}  // namespace onceguard::gateway
