#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "core/address.h"
#include "core/log.h"
#include "net/stream.h"
#include "net/tls.h"

namespace onceguard::net {

// Accepts connections, and gives them to the loops round-robin.
class Listener : core::NonMovable {
 public:
  struct Target {
    EventLoop* loop = nullptr;
    std::function<void(Stream, std::string_view peer_ip)> take;  // called on `loop`
  };

  // Throws std::runtime_error, with one line for the user, if it cannot listen.
  Listener(EventLoop& loop, const core::Address& address, core::Log& log);
  ~Listener();

  // For the connections that are accepted from now on.
  void use_tls(TlsConfig tls);

  // Starts accepting.
  void start(std::vector<Target> targets);

 private:
  class Acceptor;
  std::shared_ptr<Acceptor> acceptor_;
};

}  // namespace onceguard::net
