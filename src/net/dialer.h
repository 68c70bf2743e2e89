#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "core/address.h"
#include "net/stream.h"
#include "net/tls.h"

namespace onceguard::net {

// Returns a name's IP addresses, or throws std::runtime_error. It may block for any time.
using LookUp = std::function<std::vector<std::string>(const std::string& name)>;

std::vector<std::string> system_look_up(const std::string& name);

// Opens connections to one host. Copies share their state. A name is looked up off the loop, and again once the answer
// is a second old. While a look-up fails or hangs, the last addresses are used.
class Dialer {
 public:
  // With `tls`, a connection counts as made once the peer has proved its name.
  Dialer(EventLoop& loop, core::Address address, TlsConfig tls = nullptr, LookUp look_up = system_look_up);

  // The stream reports a change once it is connected or has failed. Timing that out is up to the caller.
  // It tries only `ip` if the name still has that address, and otherwise each address in turn.
  Stream dial(const std::string& ip = {});

  // The name's addresses as last looked up, sorted. Empty until a look-up has succeeded.
  const std::vector<std::string>& addresses();

  // For the connections that are opened from now on.
  void use_tls(TlsConfig tls);

 private:
  class Resolver;
  std::shared_ptr<Resolver> resolver_;
};

}  // namespace onceguard::net
