#include "support/recording_log.h"

#include <fmt/format.h>

#include <algorithm>

namespace onceguard::testing {

void RecordingLog::write(const core::LogLine& line) {
  const std::scoped_lock lock{mutex_};
  events_.emplace_back(line.event);
  text_ += fmt::format("{} guard={} key={} outcome={} status={} detail={}\n", line.event, line.guard, line.key,
                       line.outcome ? to_string(*line.outcome) : "", line.status, line.detail);
}

std::vector<std::string> RecordingLog::events() const {
  const std::scoped_lock lock{mutex_};
  return events_;
}

std::size_t RecordingLog::count(std::string_view event) const {
  const std::scoped_lock lock{mutex_};
  return static_cast<std::size_t>(std::ranges::count(events_, event));
}

std::string RecordingLog::text() const {
  const std::scoped_lock lock{mutex_};
  return text_;
}

}  // namespace onceguard::testing
