#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/log.h"
#include "net/event_loop.h"
#include "stores/redis/protocol.h"
#include "stores/store_url.h"

namespace onceguard::stores::redis {

// Knows which server holds a key. It finds out in the background, so an operation never waits for it once it knows.
class Topology : core::NonMovable {
 public:
  virtual ~Topology() = default;

  // Empty until they are known.
  [[nodiscard]] const std::vector<core::Address>& masters() const { return masters_; }
  // Why no master is known. It is set once all the configured servers have been asked.
  [[nodiscard]] const std::string& failure() const { return failure_; }

  // A position in masters(), which must not be empty.
  [[nodiscard]] virtual std::size_t locate(std::string_view /*key_id*/) const { return 0; }

  // A master has failed, or has sent a call elsewhere.
  virtual void request_refresh() {}

 protected:
  std::vector<core::Address> masters_;
  std::string failure_;
};

// `on_change` is called, on a later turn, whenever masters() or failure() may have changed.
std::unique_ptr<Topology> make_topology(const RedisUrl& url, net::EventLoop& loop, core::Task on_change);

// From a server's reply, in which an empty host stands for that of the server itself.
std::optional<core::Address> address_from(std::string_view host, std::uint64_t port, const core::Address& server);

}  // namespace onceguard::stores::redis
