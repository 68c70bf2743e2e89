#include "gateway/message_writer.h"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <ctime>

namespace onceguard::gateway {
namespace {

std::string_view view_of(const fmt::format_int& digits) { return {digits.data(), digits.size()}; }

}  // namespace

void append_header(std::string& out, std::string_view name, std::string_view value) {
  out.append(name).append(": ").append(value).append("\r\n");
}

void append_header(std::string& out, std::string_view name, std::uint64_t value) {
  append_header(out, name, view_of(fmt::format_int{value}));
}

void append_status_line(std::string& out, unsigned status, std::string_view reason) {
  out.append("HTTP/1.1 ").append(view_of(fmt::format_int{status})).append(" ").append(reason).append("\r\n");
}

void append_date(std::string& out) {
  thread_local std::time_t second = 0;
  thread_local std::string line;
  if (const std::time_t now = std::time(nullptr); now != second) {
    second = now;
    line = fmt::format("Date: {:%a, %d %b %Y %H:%M:%S} GMT\r\n", fmt::gmtime(now));
  }
  out += line;
}

void append_body(std::string& out, std::string_view piece, bool chunked) {
  if (chunked && !piece.empty()) {
    out.append(fmt::format("{:x}\r\n", piece.size())).append(piece).append("\r\n");
  } else {
    out += piece;
  }
}

}  // namespace onceguard::gateway
