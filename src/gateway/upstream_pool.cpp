#include "gateway/upstream_pool.h"

#include <algorithm>

namespace onceguard::gateway {
namespace {

// Under a second, with room for the time that the last reply and the next request spend on their way.
constexpr core::Duration longest_idle = std::chrono::milliseconds{900};
constexpr core::Duration longest_close = std::chrono::milliseconds{20};

bool is_quiet(const UpstreamLink& link) {
  return !link.stream.ended() && !link.stream.failed() && link.stream.input().empty() && link.stream.unsent() == 0;
}

}  // namespace

UpstreamLink::UpstreamLink(net::Stream connection, core::Loop& loop, std::size_t head_limit)
    : stream{std::move(connection)},
      reader{MessageReader::Expect::reply, head_limit},
      patience{loop, [this] {
                 timed_out = true;
                 core::Task{on_change}();
               }} {
  stream.read_ahead(std::max(net::Stream::window, head_limit));
  stream.on_change([this] {
    if (const core::Task task = on_change) task();  // a copy, as it may destroy this link
  });
}

UpstreamPool::UpstreamPool(net::EventLoop& loop, const config::Settings& settings)
    : loop_{loop},
      // `limits.headers` is for requests. Lowering it must not turn the upstream's replies into unknown results.
      head_limit_{std::max(settings.limits.headers, config::Limits{}.headers)},
      dialer_{loop, settings.upstream.address, settings.upstream.tls},
      sweep_{loop, [this] { close_stale(); }} {}

std::unique_ptr<UpstreamLink> UpstreamPool::take(core::Task on_change) {
  std::unique_ptr<UpstreamLink> link;
  while (!link && !idle_.empty()) {
    link = std::move(idle_.back());
    idle_.pop_back();
    if (!is_quiet(*link) || loop_.now() - link->idle_since >= longest_idle) link.reset();
  }
  if (!link) return open(std::move(on_change));
  link->on_change = std::move(on_change);
  return link;
}

std::unique_ptr<UpstreamLink> UpstreamPool::open(core::Task on_change) {
  auto link = std::make_unique<UpstreamLink>(dialer_.dial(), loop_, head_limit_);
  link->on_change = std::move(on_change);
  return link;
}

void UpstreamPool::await_close(std::unique_ptr<UpstreamLink> link) {
  if (!is_quiet(*link)) return;
  link->patience.rest();
  link->patience.wait(longest_close, 0);
  const auto place = closing_.insert(closing_.end(), std::move(link));
  (*place)->on_change = [this, place] { closing_.erase(place); };
}

void UpstreamPool::put_back(std::unique_ptr<UpstreamLink> link) {
  if (!is_quiet(*link)) return;
  link->on_change = nullptr;
  link->patience.rest();
  link->timed_out = false;
  link->idle_since = loop_.now();
  sweep_.set_by(link->idle_since + longest_idle);
  idle_.push_back(std::move(link));
}

void UpstreamPool::close_stale() {
  while (!idle_.empty() && loop_.now() - idle_.front()->idle_since >= longest_idle) idle_.pop_front();
  if (!idle_.empty()) sweep_.set(idle_.front()->idle_since + longest_idle);
}

}  // namespace onceguard::gateway
