#pragma once

#include <map>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace onceguard::config {

// One line for each error: `FILE:LINE: SETTING: what is wrong; how to fix it`.
class ConfigError : public std::invalid_argument {
 public:
  using std::invalid_argument::invalid_argument;
};

class Diagnostics {
 public:
  explicit Diagnostics(std::string file) : file_{std::move(file)} {}

  [[nodiscard]] const std::string& file() const { return file_; }

  void add(int line, std::string_view setting, std::string_view message);
  void throw_if_any() const;

  void warn(int line, std::string_view setting, std::string_view message);
  [[nodiscard]] const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  std::string file_;
  std::multimap<int, std::string> by_line_;
  std::vector<std::string> warnings_;
};

}  // namespace onceguard::config
