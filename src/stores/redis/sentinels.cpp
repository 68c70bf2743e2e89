#include "stores/redis/sentinels.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace onceguard::stores::redis {
namespace {

constexpr core::Duration poll_interval = std::chrono::milliseconds{200};

}  // namespace

Sentinels::Sentinel::Sentinel(Sentinels& all, const RedisUrl& url, const core::Address& address, net::EventLoop& loop)
    : all_{all},
      url_{url},
      refresh_timer_{loop, [this] { on_ready(); }},
      connection_{url, address, Connection::Peer::sentinel, loop, *this} {}

// In this order, so that the address is at least as new as the epoch. Only the second reply names a promoted replica
// while the failover is still going on.
void Sentinels::Sentinel::on_ready() {
  connection_.send({"SENTINEL", "MASTER", url_.master});
  connection_.send({"SENTINEL", "GET-MASTER-ADDR-BY-NAME", url_.master});
}

void Sentinels::Sentinel::on_reply(Reply reply) {
  if (!epoch_) {
    epoch_ = reply.field("config-epoch").integer();
    return;
  }
  const std::uint64_t epoch = *std::exchange(epoch_, std::nullopt);
  const auto master = address_from(reply.element(0).text(), reply.element(1).integer(), connection_.address());
  report = master ? std::optional{MasterReport{epoch, *master}} : std::nullopt;
  failure = master ? ""
                   : fmt::format("Sentinel at {} knows no master '{}'{}{}", to_string(connection_.address()),
                                 url_.master, reply.is_error() ? ": " : "", reply.text());
  refresh_timer_.set_after(poll_interval);
  all_.decide();
}

void Sentinels::Sentinel::on_down(const std::string& why) {
  refresh_timer_.cancel();
  epoch_.reset();
  report.reset();
  failure = why;
  all_.decide();
}

Sentinels::Sentinels(const RedisUrl& url, net::EventLoop& loop, core::Task on_change)
    : on_change_{std::move(on_change)} {
  for (const core::Address& address : url.addresses) sentinels_.emplace_back(*this, url, address, loop);
}

void Sentinels::decide() {
  // Among equals the present master wins, so that Sentinels that disagree cannot make it flap.
  const auto weight = [&](const Sentinel& sentinel) {
    const auto& report = sentinel.report;
    return std::tuple{report.has_value(), report ? report->epoch : 0,
                      report && masters_ == std::vector{report->master}};
  };
  const Sentinel& best = *std::ranges::max_element(sentinels_, {}, weight);
  const auto count = [&](auto holds) { return static_cast<std::size_t>(std::ranges::count_if(sentinels_, holds)); };
  // The first to answer may be a stale one.
  const bool heard_enough = count([](const Sentinel& it) { return !it.report && it.failure.empty(); }) == 0 ||
                            2 * count([](const Sentinel& it) { return it.report.has_value(); }) > sentinels_.size();
  if (masters_.empty() && !heard_enough) return;
  if (!best.report) {
    if (!masters_.empty()) return;  // with no Sentinel to ask, the last master is still the best guess
    failure_ = best.failure;
    on_change_();
    return;
  }
  // An older configuration names a master that lacks the latest keys. It is accepted only if all Sentinels agree, which
  // means that they were set up again.
  const auto agrees = [&](const Sentinel& it) { return it.report && it.report->master == best.report->master; };
  if (best.report->epoch < epoch_ && count(agrees) < sentinels_.size()) return;
  epoch_ = best.report->epoch;
  if (masters_ == std::vector{best.report->master}) return;
  masters_ = {best.report->master};
  failure_.clear();
  on_change_();
}

}  // namespace onceguard::stores::redis
