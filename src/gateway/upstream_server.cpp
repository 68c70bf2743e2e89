#include "gateway/upstream_server.h"

#include <fmt/format.h>

namespace onceguard::gateway {
namespace {

constexpr core::Duration probe_interval = std::chrono::seconds{1};
// In TLS 1.3, a server refuses our certificate only after the connection seems to be made.
constexpr core::Duration time_for_refusal = std::chrono::milliseconds{200};

}  // namespace

std::shared_ptr<UpstreamStatus> UpstreamStatuses::of(const std::string& name) {
  const std::scoped_lock lock{mutex_};
  std::erase_if(statuses_, [](const auto& entry) { return entry.second.expired(); });
  std::shared_ptr<UpstreamStatus> status = statuses_[name].lock();
  if (!status) statuses_[name] = status = std::make_shared<UpstreamStatus>();
  return status;
}

UpstreamServer::UpstreamServer(const Environment& environment, const core::Address& origin, const net::Dialer& dialer,
                               const std::string& ip)
    : environment_{environment},
      origin_{origin},
      name_{to_string(origin) + (ip.empty() || ip == origin.host ? "" : " at " + ip)},
      status_{environment.statuses.of(name_)},
      pool_{environment.loop, dialer, ip, environment.settings.limits} {}

void UpstreamServer::mark_down(std::string_view cause) {
  next_probe_ = environment_.loop.now() + probe_interval;
  if (status_->is_down.exchange(true)) return;
  environment_.log.write(
      {.level = Level::warn, .event = "upstream_down", .detail = fmt::format("{}: {}", name_, cause)});
}

void UpstreamServer::mark_up() {
  if (status_->is_down && status_->is_down.exchange(false)) {
    environment_.log.write({.event = "upstream_up", .detail = name_});
  }
}

void UpstreamServer::probe() {
  if (probe_ || environment_.loop.now() < next_probe_) return;
  probe_ = pool_.open([this] { on_probe_change(); });
  probe_->idle_timer.arm(environment_.settings.timeouts.connect, 0);
}

// The connection is not kept: an idle one can occupy a server that takes one at a time.
void UpstreamServer::on_probe_change() {
  const net::Stream& stream = probe_->stream;
  if (probe_->why_unusable().empty()) {
    if (stream.connected()) probe_->idle_timer.arm(time_for_refusal, 1);
    return;
  }
  if (stream.connected() && !stream.failed()) mark_up();
  next_probe_ = environment_.loop.now() + probe_interval;
  probe_.reset();
}

}  // namespace onceguard::gateway
