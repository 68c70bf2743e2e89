#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <optional>
#include <stop_token>

#include "core/non_movable.h"
#include "core/time.h"

namespace onceguard::library {

// Fires stop tokens on time. It has a thread of its own, so that a stuck renewal cannot keep it from that.
class Watchdog : core::NonMovable {
 public:
  // A stop source, and when it is due. It is scheduled only once the work asks for its token, which most work never
  // does.
  class Alarm : core::NonMovable {
   public:
    explicit Alarm(Watchdog& watchdog) : watchdog_{watchdog} {}
    ~Alarm() {
      if (source_.stop_possible()) cancel();
    }

    void set(core::Instant moment);
    void cancel();
    std::stop_source source();

   private:
    friend class Watchdog;
    void arm(core::Instant moment);

    Watchdog& watchdog_;
    std::optional<core::Instant> due_;
    std::stop_source source_{std::nostopstate};
    std::optional<std::multimap<core::Instant, Alarm*>::iterator> entry_;
  };

  // Runs on the calling thread until stop().
  void run();
  void stop();

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::multimap<core::Instant, Alarm*> alarms_;
  core::Instant wakes_at_;
  bool stopped_ = false;
};

}  // namespace onceguard::library
