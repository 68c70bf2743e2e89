#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "http/headers.h"

// Writing HTTP/1.1 messages.
namespace onceguard::gateway {

inline constexpr std::string_view last_chunk = "0\r\n\r\n";
inline constexpr std::string_view chunked_line = "Transfer-Encoding: chunked\r\n";
inline constexpr std::string_view websocket_lines = "Connection: Upgrade\r\nUpgrade: websocket\r\n";

void append_header(std::string& out, std::string_view name, std::string_view value);
void append_header(std::string& out, std::string_view name, std::uint64_t value);
void append_status_line(std::string& out, unsigned status, std::string_view reason);
void append_date(std::string& out);

// An empty piece adds nothing, as an empty chunk would end the body.
void append_body(std::string& out, std::string_view piece, bool chunked);

}  // namespace onceguard::gateway
