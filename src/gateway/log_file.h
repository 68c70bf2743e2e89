#pragma once

#include <atomic>
#include <condition_variable>
#include <filesystem>
#include <mutex>
#include <string>
#include <thread>

#include "core/log.h"

namespace onceguard::gateway {

// Appends lines to a file, in batches, on a thread of its own. If the file falls behind, new lines are dropped.
// Thread-safe.
class LogFile : core::NonMovable {
 public:
  // `-` is standard output. Throws std::runtime_error, with one line for the user, if it cannot be opened.
  LogFile(std::filesystem::path path, core::Log& errors);
  ~LogFile();

  // Never waits for the file. `line` ends in a newline.
  void write(std::string_view line);
  // After a rotation. If the file cannot be opened again, lines go on to the old one.
  void reopen();
  [[nodiscard]] std::size_t dropped() const { return dropped_; }
  // Gives the file a second to take what is queued. False if it did not: destroying this object would then hang.
  [[nodiscard]] bool flush();

 private:
  void run(const std::stop_token& stop);
  void open();
  void append(std::string_view lines);
  void report(const std::string& error);

  std::filesystem::path path_;
  core::Log& errors_;
  int file_ = -1;
  bool failing_ = false;
  bool line_is_cut_ = false;
  std::atomic<std::size_t> dropped_ = 0;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::string queued_;
  bool writing_ = false;
  bool reopen_wanted_ = false;
  std::jthread thread_;
};

}  // namespace onceguard::gateway
