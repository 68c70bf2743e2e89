#include "gateway/stats_recorder.h"

namespace onceguard::gateway {
namespace {

template <class Map>
auto& entry_of(Map& map, std::string_view name) {
  const auto found = map.find(name);
  return found != map.end() ? found->second : map[std::string{name}];
}

class TimedSession final : public core::StoreSession {
 public:
  TimedSession(std::unique_ptr<stores::Session> session, core::Loop& loop, LatencyHistogram& latencies)
      : session_{std::move(session)}, loop_{loop}, latencies_{latencies} {}

  void send(core::Operation operation, AnswerHandler handler) override {
    session_->send(std::move(operation), [this, sent = loop_.now(), handler = std::move(handler)](core::Answer answer) {
      latencies_.add(loop_.now() - sent);
      handler(std::move(answer));
    });
  }
  void watch(const std::string& key, core::Task wake) override { session_->watch(key, std::move(wake)); }
  void unwatch(const std::string& key) override { session_->unwatch(key); }
  void on_recovery(core::Task task) override { session_->on_recovery(std::move(task)); }

 private:
  std::unique_ptr<stores::Session> session_;
  core::Loop& loop_;
  LatencyHistogram& latencies_;
};

}  // namespace

void StatsRecorder::write(const core::LogLine& line) {
  if (line.outcome && !line.guard.empty()) {
    ++entry_of(stats_.outcomes, line.guard).expect(line.enforced).at(static_cast<std::size_t>(*line.outcome));
  } else if (line.event.starts_with(core::check_event_prefix)) {
    const auto result = std::ranges::find(core::check_events, line.event) - core::check_events.begin();
    ++entry_of(stats_.checks, line.guard).at(static_cast<std::size_t>(result));
  } else if (line.level <= Level::warn) {
    ++entry_of(stats_.events, line.event);
  }
  log_.write(line);
}

std::unique_ptr<core::StoreSession> StatsRecorder::measure(std::unique_ptr<stores::Session> session, core::Loop& loop,
                                                           bool timed) {
  session_ = session.get();
  if (!timed) return session;
  return std::make_unique<TimedSession>(std::move(session), loop, stats_.store_latency);
}

Stats StatsRecorder::stats() const {
  Stats stats = stats_;
  stats.store_up = session_->reachable();
  return stats;
}

}  // namespace onceguard::gateway
