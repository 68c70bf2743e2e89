#include "gateway/worker.h"

#include <algorithm>

namespace onceguard::gateway {

Worker::Worker(const Shared& shared, stores::Store& store, core::Task on_error)
    : meter_{shared.log},
      engine_{loop_, meter_.measure(store.open_session(loop_, meter_), loop_, shared.settings.admin.listen.has_value()),
              meter_, runtime::random_owner()},
      upstreams_{loop_, shared.settings},
      replay_memory_{shared.budgets.buffered},
      // A copy of the rules for each loop, so that threads share no reference count.
      context_{{shared.settings, meter_, shared.budgets, shared.side_threads},
               loop_,
               engine_,
               upstreams_,
               replay_memory_,
               meter_.upstream_latency(),
               std::make_shared<http::Rules>(shared.settings.rules)},
      drain_check_{loop_, [this] { check_drained(); }},
      thread_{[this, on_error = std::move(on_error)] { loop_.run_logging_errors(context_.log, on_error); }} {}

void Worker::adopt(net::Stream stream, std::string_view peer_ip) {
  const auto place = clients_.emplace(clients_.end());
  const auto remove = [this, place] { loop_.post([this, place] { clients_.erase(place); }); };
  place->emplace(context_, std::move(stream), peer_ip, remove).advance();
}

void Worker::use(const http::Rules& rules) {
  loop_.post([this, own = std::make_shared<http::Rules>(rules)] { context_.rules = own; });
}

void Worker::report(std::function<void(Figures)> take) {
  loop_.post([this, take = std::move(take)] {
    Figures figures = meter_.figures();
    // A series that is there from the start shows its first increase.
    for (const http::Guard& guard : context_.rules->guards) figures.outcomes[guard.name].expect(guard.terms.enforce);
    figures.running_claims = engine_.holds();
    figures.waiters = engine_.waiting_room().waiters();
    figures.settlements_waiting = engine_.settler().retrying();
    take(std::move(figures));
  });
}

void Worker::drain(core::Task done) {
  loop_.post([this, done = std::move(done)] {
    on_drained_ = done;
    context_.draining = true;
    for (auto& client : clients_) client->advance();
    check_drained();
  });
}

void Worker::check_drained() {
  // A tunnel has no end of its own, and holds no claim.
  const bool busy = std::ranges::any_of(clients_, [](const auto& client) { return !client->tunnelling(); });
  if (busy || engine_.settler().unfinished() > 0) {
    drain_check_.set_after(std::chrono::milliseconds{10});
  } else {
    on_drained_();
  }
}

void Worker::stop() {
  if (!thread_.joinable()) return;
  loop_.stop();
  thread_.join();
}

}  // namespace onceguard::gateway
