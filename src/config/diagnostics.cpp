#include "config/diagnostics.h"

#include <fmt/format.h>

#include <algorithm>

namespace onceguard::config {

void Diagnostics::add(int line, std::string_view setting, std::string_view message) {
  constexpr std::size_t most_reported = 200;
  if (by_line_.size() >= most_reported) return;
  std::string text = fmt::format("{}{}{}", setting, setting.empty() ? "" : ": ", message);
  if (!file_.empty()) text = fmt::format("{}:{}: {}", file_, line, text);
  // A quoted value must not break the line or steer the terminal.
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' '; }, ' ');
  by_line_.emplace(line, std::move(text));
}

void Diagnostics::warn(int line, std::string_view setting, std::string_view message) {
  warnings_.push_back(fmt::format("{}:{}: warning: {}: {}", file_, line, setting, message));
}

void Diagnostics::throw_if_any() const {
  std::string lines;
  for (const auto& [line, text] : by_line_) lines.append(lines.empty() ? "" : "\n").append(text);
  if (!lines.empty()) throw ConfigError{lines};
}

}  // namespace onceguard::config
