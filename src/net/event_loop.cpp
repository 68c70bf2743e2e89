#include "net/event_loop.h"

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/post.hpp>

#include "net/asio.h"

namespace onceguard::net {

EventLoop::EventLoop() : asio_{std::make_unique<Asio>()} {}
EventLoop::~EventLoop() = default;

core::Instant EventLoop::now() const { return std::chrono::time_point_cast<core::Duration>(Asio::Clock::now()); }

void EventLoop::post(core::Task task) { boost::asio::post(asio_->context, std::move(task)); }

void EventLoop::run() {
  const auto keep_running = boost::asio::make_work_guard(asio_->context);
  resume();
  asio_->context.run();
}

void EventLoop::run_ready() {
  resume();
  asio_->context.poll();
}

void EventLoop::run_one() {
  resume();
  asio_->context.run_one();
}

void EventLoop::resume() {
  asio_->context.restart();
  if (const auto next = next_timer()) wake_by(*next);  // a timer's task may have thrown before the alarm was set again
}

void EventLoop::run_logging_errors(core::Log& log, const core::Task& on_error) {
  while (true) {
    try {
      run();
      return;
    } catch (const std::exception& error) {
      log.write({.level = core::Level::error, .event = "internal_error", .detail = error.what()});
    }
    if (on_error) on_error();
  }
}

void EventLoop::stop() {
  post([this] { asio_->context.stop(); });
}

void EventLoop::wake_by(core::Instant moment) {
  if (wake_at_ && *wake_at_ <= moment) return;
  wake_at_.reset();  // until the wait has begun, which can throw
  asio_->alarm.expires_at(moment);
  asio_->alarm.async_wait([this](const ErrorCode& error) {
    if (error) return;
    wake_at_.reset();
    fire_timers();
    if (const auto next = next_timer()) wake_by(*next);
  });
  wake_at_ = moment;
}

void EventLoop::on_signals(std::span<const int> signals, std::function<void(int)> handler) {
  auto& set = asio_->signals.emplace(asio_->context);
  for (const int signal : signals) set.add(signal);
  on_signal_ = std::move(handler);
  await_signal();
}

void EventLoop::await_signal() {
  if (!asio_->signals) return;
  asio_->signals->async_wait([this](const ErrorCode& error, int signal) {
    if (error) return;
    await_signal();
    on_signal_(signal);
  });
}

}  // namespace onceguard::net
