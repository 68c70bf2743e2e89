#pragma once

#include <map>
#include <optional>

#include "core/loop.h"

namespace onceguard::testing {

// A loop whose time passes only when the test says so. For one thread.
class VirtualLoop final : public core::Loop {
 public:
  explicit VirtualLoop(core::Instant start = core::Instant{std::chrono::hours{1}}) : now_{start} {}

  [[nodiscard]] core::Instant now() const override { return now_; }
  [[nodiscard]] core::WallTime wall_time() const override { return core::WallTime{now_.time_since_epoch()}; }
  void post(core::Task task) override { after({}, std::move(task)); }
  void after(core::Duration delay, core::Task task) { posted_.emplace(now_ + delay, std::move(task)); }

  // Runs all that is due, and what that makes due, while time stands still.
  void run_due();
  // Runs each timer at its own moment.
  void run_for(core::Duration duration);
  // Lets time pass while nothing runs, as for a paused process.
  void skip(core::Duration duration) { now_ += duration; }

  // When there is next something to run.
  [[nodiscard]] std::optional<core::Instant> next_turn() const;

 private:
  void wake_by(core::Instant /*moment*/) override {}

  core::Instant now_;
  std::multimap<core::Instant, core::Task> posted_;
};

}  // namespace onceguard::testing
