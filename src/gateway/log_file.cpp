#include "gateway/log_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <utility>

#include "core/units.h"

namespace onceguard::gateway {
namespace {

constexpr std::size_t most_queued = 16 * core::mib;
// Waking the thread for each line would cost more than making the line.
constexpr std::chrono::milliseconds time_to_gather{50};

}  // namespace

LogFile::LogFile(std::filesystem::path path, core::Log& errors) : path_{std::move(path)}, errors_{errors} {
  open();
  thread_ = std::jthread{[this](const std::stop_token& stop) { run(stop); }};
}

LogFile::~LogFile() {
  thread_ = {};
  close(file_);
}

void LogFile::open() {
  // O_NONBLOCK only for opening, so that a pipe with no reader is an error.
  // NOLINTBEGIN(cppcoreguidelines-pro-type-vararg)
  const bool is_output = path_ == "-";
  const int file =
      is_output ? dup(STDOUT_FILENO) : ::open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_NONBLOCK, 0640);
  if (file < 0) throw std::system_error{errno, std::generic_category(), "access_log: cannot open " + path_.string()};
  if (!is_output) fcntl(file, F_SETFL, O_APPEND);
  // NOLINTEND(cppcoreguidelines-pro-type-vararg)
  if (const int old = std::exchange(file_, file); old >= 0) close(old);
}

void LogFile::write(std::string_view line) {
  std::unique_lock lock{mutex_};
  if (queued_.size() + line.size() > most_queued) {
    ++dropped_;
    return;
  }
  const bool is_first = queued_.empty();
  queued_ += line;
  lock.unlock();
  if (is_first) changed_.notify_all();
}

void LogFile::reopen() {
  const std::scoped_lock lock{mutex_};
  reopen_wanted_ = true;
  changed_.notify_all();
}

bool LogFile::flush() {
  std::unique_lock lock{mutex_};
  return changed_.wait_for(lock, std::chrono::seconds{1}, [this] { return queued_.empty() && !writing_; });
}

void LogFile::run(const std::stop_token& stop) {
  std::string batch;
  std::unique_lock lock{mutex_};
  while (changed_.wait(lock, stop, [this] { return !queued_.empty() || reopen_wanted_; })) {
    changed_.wait_for(lock, stop, time_to_gather, [this] { return reopen_wanted_; });
    const bool reopens = std::exchange(reopen_wanted_, false);
    batch.swap(queued_);
    writing_ = true;
    lock.unlock();
    try {
      if (reopens) open();
    } catch (const std::system_error& error) {
      report(error.what());
    }
    append(batch);
    batch.clear();
    lock.lock();
    writing_ = false;
    changed_.notify_all();
  }
}

void LogFile::append(std::string_view lines) {
  if (lines.empty()) return;
  // A full disk may have left half a line, which must not spoil the next one.
  if (line_is_cut_) line_is_cut_ = ::write(file_, "\n", 1) != 1;
  while (!lines.empty()) {
    const ssize_t written = ::write(file_, lines.data(), lines.size());
    if (written < 0) {
      const std::string cause = std::generic_category().message(errno);
      dropped_ += static_cast<std::size_t>(std::ranges::count(lines, '\n'));
      if (!std::exchange(failing_, true)) report("access_log: lines are being dropped: " + cause);
      return;
    }
    line_is_cut_ = written > 0 && lines[static_cast<std::size_t>(written) - 1] != '\n';
    lines.remove_prefix(static_cast<std::size_t>(written));
  }
  failing_ = false;
}

void LogFile::report(const std::string& error) {
  errors_.write({.level = Level::error, .event = "access_log_failed", .detail = error});
}

}  // namespace onceguard::gateway
