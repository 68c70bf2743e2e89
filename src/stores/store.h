#pragma once

#include <memory>

#include "core/log.h"
#include "net/event_loop.h"
#include "stores/direct_access.h"
#include "stores/session.h"
#include "stores/store_url.h"

namespace onceguard::stores {

// Where records live. It outlives its sessions.
class Store : core::NonMovable {
 public:
  virtual ~Store() = default;

  // Never fails for a store that is down: the session answers with errors until it is back.
  virtual std::unique_ptr<Session> open_session(net::EventLoop& loop, core::Log& log) = 0;

  // Null if this store has none. It belongs to `store_loop`, which must not be running yet.
  virtual std::unique_ptr<DirectAccess> open_direct_access(core::Loop& /*store_loop*/) { return nullptr; }
};

// Throws std::runtime_error, with one line for the user, for a SQLite file that cannot be used.
std::unique_ptr<Store> make_store(const StoreUrl& url);

}  // namespace onceguard::stores
