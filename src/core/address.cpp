#include "core/address.h"

#include <arpa/inet.h>
#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "core/text.h"
#include "core/units.h"

namespace onceguard::core {
namespace {

bool is_ip_address(int family, const std::string& host) {
  in6_addr bytes{};
  return inet_pton(family, host.c_str(), &bytes) == 1;
}

bool is_host(const std::string& host, bool bracketed) {
  const auto has_only = [&](std::string_view allowed) { return host.find_first_not_of(allowed) == std::string::npos; };
  if (bracketed) return has_only("0123456789abcdef:.") && is_ip_address(AF_INET6, host);
  // Only an IPv4 address looks like this. A resolver would take a bare port number for one.
  if (has_only("0123456789.")) return is_ip_address(AF_INET, host);
  return has_only("0123456789abcdefghijklmnopqrstuvwxyz.-_");
}

}  // namespace

Address parse_address(std::string_view text, std::optional<std::uint16_t> default_port) {
  const bool bracketed = text.starts_with('[') && text.find(']') != std::string_view::npos;
  const std::size_t host_end = bracketed ? text.find(']') + 1 : std::min(text.find(':'), text.size());
  const std::string host = lower(bracketed ? text.substr(1, host_end - 2) : text.substr(0, host_end));
  if (!is_host(host, bracketed)) {
    throw BadValue{"the host is not a name or an IP address; write HOST:PORT, like 127.0.0.1:8080 or [::1]:8080"};
  }

  const std::string_view rest = text.substr(host_end);
  if (rest.empty() && default_port) return {.host = host, .port = *default_port};
  const auto port = rest.starts_with(':') ? parse_unsigned(rest.substr(1)) : std::nullopt;
  if (!port || *port == 0 || *port > std::numeric_limits<std::uint16_t>::max()) {
    throw BadValue{"the port is not a number from 1 to 65535; write HOST:PORT, like 127.0.0.1:8080 or [::1]:8080"};
  }
  return {.host = host, .port = static_cast<std::uint16_t>(*port)};
}

std::string to_string(const Address& address) {
  if (address.host.find(':') != std::string::npos) return fmt::format("[{}]:{}", address.host, address.port);
  return fmt::format("{}:{}", address.host, address.port);
}

}  // namespace onceguard::core
