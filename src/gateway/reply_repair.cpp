#include "gateway/reply_repair.h"

#include <algorithm>

#include "core/text.h"
#include "http/headers.h"

namespace onceguard::gateway {
namespace {

std::string without_controls(std::string_view text) {
  std::string cleaned{text};
  std::ranges::replace_if(cleaned, [](const char& c) { return !http::is_header_value({&c, 1}); }, ' ');
  return std::string{core::trim(cleaned)};
}

}  // namespace

std::string repair_reply_head(std::string_view head) {
  std::string_view status_line = core::trim(core::take_until(head, '\n'));
  std::string repaired{core::take_until(status_line, ' ')};
  status_line = core::trim(status_line);
  repaired.append(" ").append(core::take_until(status_line, ' '));
  repaired.append(" ").append(without_controls(status_line));

  bool in_header = false;
  while (!head.empty()) {
    std::string_view line = core::take_until(head, '\n');
    if (line.starts_with(' ') || line.starts_with('\t')) {
      if (in_header) repaired.append(" ").append(without_controls(line));
      continue;
    }
    const bool has_colon = line.find(':') != std::string_view::npos;
    const std::string_view name = core::trim(core::take_until(line, ':'));
    in_header = has_colon && http::is_token(name);
    if (in_header) repaired.append("\r\n").append(name).append(": ").append(without_controls(line));
  }
  return repaired + "\r\n\r\n";
}

}  // namespace onceguard::gateway
