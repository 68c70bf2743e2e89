#include "http/target.h"

#include <algorithm>

#include "core/text.h"

namespace onceguard::http {
namespace {

std::size_t scheme_size(std::string_view target) {
  for (const std::string_view scheme : {"http://", "https://"}) {
    if (core::starts_ignoring_case(target, scheme)) return scheme.size();
  }
  return 0;
}

}  // namespace

Target split_target(std::string_view target) {
  // Some servers stop at a '#' and others read on. So it ends the path, which then still meets its guard, but not the
  // query, in which two requests may differ behind it.
  std::string_view path = core::take_until(target, '?');
  path = path.substr(0, path.find('#'));
  const std::size_t scheme = scheme_size(path);
  if (scheme == 0) return {.path = path, .query = target};
  path.remove_prefix(scheme);
  const std::string_view authority = path.substr(0, path.find('/'));
  return {
      .authority = authority.substr(authority.rfind('@') + 1), .path = path.substr(authority.size()), .query = target};
}

void append_origin_form(std::string& out, std::string_view target) {
  if (const std::size_t scheme = scheme_size(target); scheme > 0) {
    target.remove_prefix(std::min(target.find_first_of("/?#", scheme), target.size()));
    if (!target.starts_with('/')) out += '/';
  }
  out += target;
}

std::string host_of(const Request& request) {
  const std::string_view authority = split_target(request.target).authority;
  return plain_host(authority.empty() ? request.headers.find("Host").value_or("") : authority);
}

std::string plain_host(std::string_view authority) {
  const std::size_t port = authority.find(':', authority.starts_with('[') ? authority.find(']') : 0);
  std::string_view host = authority.substr(0, port);
  if (host.ends_with('.')) host.remove_suffix(1);
  return core::lower(host);
}

Segments segments_of(std::string_view path) {
  Segments segments;
  while (!path.empty()) {
    const std::string_view spelled = core::take_until(path, '/');
    const std::size_t size = std::min(spelled.find(';'), spelled.size());
    core::Decoded decoded = core::percent_decode(spelled.substr(0, size));
    const std::string_view segment = decoded.text;
    if (segment == "..") {
      if (!segments.empty()) segments.pop_back();
    } else if (!segment.empty() && segment != ".") {
      segments.push_back({.text = std::move(decoded.text)});
      if (size < spelled.size()) segments.back().parameters = core::percent_decode(spelled.substr(size)).text;
    }
  }
  return segments;
}

std::optional<Segments> segments_split_at_encoded_slashes(std::string_view path) {
  std::string respelled;
  std::size_t copied = 0;
  for (std::size_t at = path.find('%'); at != std::string_view::npos; at = path.find('%', at + 1)) {
    if (!core::starts_ignoring_case(path.substr(at), "%2F")) continue;
    respelled.append(path.substr(copied, at - copied)) += '/';
    copied = at + 3;
  }
  if (copied == 0) return std::nullopt;
  return segments_of(respelled.append(path.substr(copied)));
}

}  // namespace onceguard::http
