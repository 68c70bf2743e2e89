#pragma once

#include <functional>
#include <string>

#include "core/loop.h"
#include "core/operation.h"

namespace onceguard::core {

// One loop's connection to a store. Its callbacks run on that loop, never inside the call that set them, and not at all
// once the session is destroyed.
class StoreSession : NonMovable {
 public:
  using AnswerHandler = std::function<void(Answer)>;

  virtual ~StoreSession() = default;

  // Applies the operation atomically, and answers exactly once within a bounded time. Any fault is Verdict::error.
  virtual void send(Operation operation, AnswerHandler handler) = 0;

  // Calls `wake` once the watch is in force, then whenever the key's settlement is announced or an announcement may
  // have been missed. A key has at most one watch.
  virtual void watch(const std::string& key, Task wake) = 0;
  virtual void unwatch(const std::string& key) = 0;

  // Sets what to call when the store is back, before any new operation is sent.
  // NOLINTNEXTLINE(performance-unnecessary-value-param): overriders keep it
  virtual void on_recovery(Task /*task*/) {}
};

}  // namespace onceguard::core
