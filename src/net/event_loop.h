#pragma once

#include <memory>
#include <span>

#include "core/log.h"
#include "core/loop.h"

namespace onceguard::net {

// A loop with real time and sockets. Asio stays behind this folder's headers, as it is slow to compile.
class EventLoop final : public core::Loop {
 public:
  struct Asio;  // net/asio.h

  EventLoop();
  ~EventLoop() override;

  [[nodiscard]] core::Instant now() const override;
  void post(core::Task task) override;

  // Runs on the calling thread until stop(). An exception from a callback comes out of it; call it again to go on.
  void run();
  // Like run(), but logs such an exception, calls `on_error` if there is one, and goes on.
  void run_logging_errors(core::Log& log, const core::Task& on_error = nullptr);
  // Alternatives to run(). The first runs all that is ready, without waiting. The second waits for one callback, and
  // runs it.
  void run_ready();
  void run_one();
  // Any thread may call this.
  void stop();

  void on_signals(std::span<const int> signals, std::function<void(int)> handler);

  Asio& asio() { return *asio_; }

 private:
  void wake_by(core::Instant moment) override;
  void resume();
  void await_signal();

  std::optional<core::Instant> wake_at_;
  std::function<void(int)> on_signal_;
  std::unique_ptr<Asio> asio_;
};

}  // namespace onceguard::net
