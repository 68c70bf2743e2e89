#include "cli/json_log.h"

#include <spdlog/async_logger.h>
#include <spdlog/details/thread_pool.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <array>
#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <thread>

#include "http/json_text.h"

namespace onceguard::cli {
namespace {

constexpr std::size_t most_queued_lines = 4096;

// It may have come from the store, so it is not trusted to be one line of JSON.
void append_label(std::string& out, std::string_view label) {
  boost::system::error_code error;
  const boost::json::value parsed = boost::json::parse(label, error);
  if (parsed.is_object()) out.append(",\"label\":").append(http::with_controls_escaped(serialize(parsed)));
}

}  // namespace

JsonLog::JsonLog(core::Level level)
    : level_{level},
      queue_{std::make_shared<spdlog::details::thread_pool>(most_queued_lines, 1)},
      logger_{std::make_shared<spdlog::async_logger>("", std::make_shared<spdlog::sinks::stderr_sink_st>(), queue_,
                                                     spdlog::async_overflow_policy::overrun_oldest)} {
  logger_->set_pattern(R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ"%v})", spdlog::pattern_time_type::utc);
}

void JsonLog::write(const core::LogLine& line) {
  if (line.level > level_) return;
  constexpr std::array levels{"error", "warn", "info", "debug"};
  std::string members;
  http::append_json_member(members, "level", levels.at(static_cast<std::size_t>(line.level)));
  http::append_json_member(members, "event", line.event);
  http::append_json_member(members, "guard", line.guard);
  if (line.outcome) http::append_json_member(members, "outcome", to_string(*line.outcome));
  if (!line.enforced) http::append_json_member(members, "enforced", "false");
  http::append_json_member(members, "key", line.key);
  if (!line.label.empty()) append_label(members, line.label);
  if (line.status != 0) members.append(",\"status\":").append(std::to_string(line.status));
  http::append_json_member(members, "detail", line.detail);
  logger_->log(spdlog::level::info, spdlog::string_view_t{members});
}

std::size_t JsonLog::dropped() const { return queue_->overrun_counter(); }

bool JsonLog::flush() const {
  // The request is queued behind the last line, so an empty queue means that every line is written.
  logger_->flush();
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds{1};
  while (queue_->queue_size() > 0) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds{1});
  }
  return true;
}

}  // namespace onceguard::cli
