#pragma once

#include <string>

#include "core/bytes.h"
#include "http/headers.h"

namespace onceguard::http {

struct Request {
  std::string method;
  std::string target;
  Headers headers;
  std::string body;
  std::string peer_ip;
};

// Its headers are end-to-end only: framing is the sender's job.
struct Reply {
  unsigned status = 0;
  Headers headers;
  std::string body;
  // A replay has these in place of `body`: the stored reply, which its repeats share, and the body within it.
  core::SharedBytes stored;
  std::string_view stored_body;

  [[nodiscard]] std::string_view content() const { return stored ? stored_body : body; }
  // A HEAD request's own reply was stored without a body, so the length of that body is not known.
  [[nodiscard]] bool has_length_for(std::string_view method) const {
    return !stored || !stored_body.empty() || method != "HEAD";
  }
};

constexpr bool status_allows_body(unsigned status) { return status >= 200 && status != 204 && status != 304; }

}  // namespace onceguard::http
