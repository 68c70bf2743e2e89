#include "gateway/server.h"

#include <sched.h>

#include <algorithm>
#include <utility>

#include "gateway/worker.h"
#include "stores/encryption/encrypted_store.h"

namespace onceguard::gateway {
namespace {

std::size_t cpus_allowed() {
  cpu_set_t cpus{};
  return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? static_cast<std::size_t>(CPU_COUNT(&cpus)) : 1;
}

}  // namespace

Server::Server(net::EventLoop& loop, config::Settings settings, core::Log& log, LogFile* access_log,
               const core::Task& on_error)
    : loop_{loop},
      settings_{std::move(settings)},
      log_{log},
      access_log_{access_log},
      keyring_{std::make_shared<stores::Keyring>(settings_.encryption_keys)},
      store_{stores::with_encryption(stores::make_store(settings_.store), keyring_)},
      budgets_{settings_.limits, settings_.threads.value_or(cpus_allowed())},
      drain_timeout_{loop, [this] { on_drain_timeout(); }} {
  // First, so that the error for a port in use comes before any other log line.
  listener_.emplace(loop, settings_.listen, log).use_tls(settings_.tls);
  try {
    start_workers(on_error);
  } catch (...) {
    stop_threads();
    throw;
  }
}

Server::~Server() { stop_threads(); }

void Server::start_workers(const core::Task& on_error) {
  const std::size_t threads = settings_.threads.value_or(cpus_allowed());
  const SharedContext shared{settings_,
                             log_,
                             budgets_,
                             thread_pool_.emplace(std::min(threads, cpus_allowed())),
                             receipt_databases_.emplace(),
                             upstream_statuses_,
                             access_log_};
  std::vector<net::Listener::Target> targets;
  for (std::size_t i = 0; i < threads; ++i) {
    Worker& worker = *workers_.emplace_back(
        std::make_unique<Worker>(shared, *store_, i == 0, [&loop = loop_, on_error] { loop.post(on_error); }));
    targets.push_back({&worker.loop(), [&worker](net::Stream stream, std::string_view peer_ip) {
                         worker.adopt(std::move(stream), peer_ip);
                       }});
  }
  listener_->start(std::move(targets));
}

// Nothing may be running when the workers' requests are destroyed.
void Server::stop_threads() {
  listener_.reset();
  for (const auto& worker : workers_) worker->stop();
  thread_pool_.reset();
  receipt_databases_.reset();
}

void Server::use(const config::Settings& next) {
  if (!next.encryption_keys.empty()) keyring_->replace(next.encryption_keys);
  if (listener_ && settings_.tls && next.tls) listener_->use_tls(next.tls);
  for (const auto& worker : workers_) worker->use(next);
}

void Server::begin_grace() {
  in_grace_ = true;
  for (const auto& worker : workers_) worker->begin_grace();
}

void Server::report(std::function<void(const metrics::Stats&)> take) {
  struct Sum {
    metrics::Stats stats;
    std::size_t awaited = 0;
    std::function<void(const metrics::Stats&)> take;
  };
  const auto sum =
      std::make_shared<Sum>(Sum{{.bytes_held = budgets_.buffered.used(),
                                 .connections = budgets_.connections.used(),
                                 .in_flight = budgets_.in_flight.used(),
                                 .access_log_lines_dropped = access_log_ != nullptr ? access_log_->dropped() : 0},
                                workers_.size(),
                                std::move(take)});
  for (const auto& worker : workers_) {
    worker->report([this, sum](metrics::Stats stats) {
      loop_.post([sum, stats = std::move(stats)] {
        sum->stats += stats;
        if (--sum->awaited == 0) std::exchange(sum->take, nullptr)(sum->stats);
      });
    });
  }
}

void Server::drain(core::Duration timeout, core::Task done) {
  drain_timeout_.set_by(loop_.now() + timeout);
  if (draining()) return;
  listener_.reset();
  on_drained_ = std::move(done);
  workers_draining_ = workers_.size();
  for (const auto& worker : workers_) {
    worker->drain([this] {
      loop_.post([this] {
        if (--workers_draining_ == 0) on_drained_();
      });
    });
  }
}

void Server::on_drain_timeout() {
  log_.write({.level = core::Level::warn,
              .event = "drain_timeout",
              .detail = "the time for draining is over; the leases of any work that is still running will lapse"});
  on_drained_();
}

}  // namespace onceguard::gateway
