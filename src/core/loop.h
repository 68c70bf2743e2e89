#pragma once

#include <functional>
#include <map>
#include <optional>

#include "core/non_movable.h"
#include "core/time.h"

namespace onceguard::core {

using Task = std::function<void()>;

class Timer;

// The runtime's only source of time and turns, so that a test can put it on a virtual clock.
// Whatever belongs to a loop is used from the loop's thread alone.
class Loop : NonMovable {
 public:
  virtual ~Loop() = default;

  [[nodiscard]] virtual Instant now() const = 0;
  [[nodiscard]] virtual WallTime wall_time() const { return wall_clock(); }

  // Runs `task` on a later turn. Any thread may call this.
  virtual void post(Task task) = 0;

 protected:
  // Asks for a call of fire_timers() no later than `moment`.
  virtual void wake_by(Instant moment) = 0;

  void fire_timers();
  [[nodiscard]] std::optional<Instant> next_timer() const;

 private:
  friend class Timer;
  std::multimap<Instant, Timer*> timers_;
};

// Calls its task once for each set(), unless it is set again, cancelled or destroyed first. The task may destroy it.
class Timer : NonMovable {
 public:
  Timer(Loop& loop, Task task) : loop_{loop}, task_{std::move(task)} {}
  ~Timer() { cancel(); }

  void set(Instant moment);
  void set_after(Duration delay) { set(loop_.now() + delay); }
  // Like set(), but keeps an earlier moment.
  void set_by(Instant moment);
  void cancel();
  [[nodiscard]] bool is_set() const { return entry_.has_value(); }

 private:
  friend class Loop;
  Loop& loop_;
  Task task_;
  std::optional<std::multimap<Instant, Timer*>::iterator> entry_;
};

}  // namespace onceguard::core
