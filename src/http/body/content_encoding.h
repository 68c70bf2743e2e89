#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "http/headers.h"

namespace onceguard::http {

enum class ContentEncoding : std::uint8_t { identity, gzip, deflate, unsupported };

ContentEncoding content_encoding(const Headers& headers);

struct Inflated {
  enum class Status : std::uint8_t { ok, too_large, unreadable };

  Status status = Status::unreadable;
  std::string bytes;
};

// Decompresses a gzip or deflate body. It stops as soon as the result is over `limit`.
Inflated inflate_body(std::string_view body, ContentEncoding encoding, std::size_t limit);

}  // namespace onceguard::http
