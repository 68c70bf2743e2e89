#pragma once

#include <pthread.h>

#include <csignal>

#include "core/non_movable.h"

namespace onceguard::library {

// Signals belong to the host program. Threads that start while this object lives block them all.
class SignalsBlocked : core::NonMovable {
 public:
  SignalsBlocked() {
    sigset_t all{};
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before_);
  }
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

}  // namespace onceguard::library
