#pragma once

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <optional>
#include <stop_token>

#include "core/loop.h"

namespace onceguard::receipts {

// Ends a driver's blocking call when a stop is requested. It has its own descriptor of the socket, because the driver
// may close its one at any time, and the number may then be someone else's.
class SocketInterrupter : core::NonMovable {
 public:
  SocketInterrupter(int socket, const std::stop_token& stop)
      : socket_{fcntl(socket, F_DUPFD_CLOEXEC, 0)},  // NOLINT(cppcoreguidelines-pro-type-vararg)
        on_stop_{std::in_place, stop, [this] { shutdown(socket_, SHUT_RDWR); }} {}

  ~SocketInterrupter() {
    on_stop_.reset();
    close(socket_);
  }

 private:
  int socket_;
  std::optional<std::stop_callback<core::Task>> on_stop_;
};

}  // namespace onceguard::receipts
