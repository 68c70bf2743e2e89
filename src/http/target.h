#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "http/message.h"

namespace onceguard::http {

// A request target's pieces, still encoded.
struct Target {
  std::string_view authority;  // only in the absolute form, `http://host/path`; without any `user@`
  std::string_view path;
  std::string_view query;
};

Target split_target(std::string_view target);

// The target as an origin server takes it: without a scheme and an authority.
void append_origin_form(std::string& out, std::string_view target);

// The `host` part: in lower case, with no port and no final dot.
std::string host_of(const Request& request);

// The same, from `HOST[:PORT]`.
std::string plain_host(std::string_view authority);

struct PathSegment {
  std::string text;
  std::string parameters;  // from its `;` on, with that `;`
};

using Segments = std::vector<PathSegment>;

// The path as servers route it: decoded, and without `.`, `..` and empty segments.
Segments segments_of(std::string_view path);

// The path as servers route it that read `%2F` as `/`. Empty if it has no `%2F`.
std::optional<Segments> segments_split_at_encoded_slashes(std::string_view path);

}  // namespace onceguard::http
