#include "http/ip.h"

#include <arpa/inet.h>
#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <vector>

#include "core/units.h"

namespace onceguard::http {
namespace {

using Ip = std::array<unsigned char, 16>;

constexpr std::size_t mapped_bytes = 12;
constexpr Ip mapped_prefix{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xFF, 0xFF};

std::optional<Ip> parse_ip(std::string_view text) {
  const std::string terminated{text};
  Ip ip = mapped_prefix;
  if (inet_pton(AF_INET, terminated.c_str(), &ip[mapped_bytes]) == 1) return ip;
  if (inet_pton(AF_INET6, terminated.c_str(), ip.data()) == 1) return ip;
  return std::nullopt;
}

// Some load balancers put the client's port into X-Forwarded-For.
std::string_view without_port_or_zone(std::string_view text) {
  if (text.starts_with('[')) {
    text = text.substr(1, text.find(']') - 1);
  } else if (std::ranges::count(text, ':') == 1) {
    text = text.substr(0, text.find(':'));
  }
  return text.substr(0, text.find('%'));
}

Ip masked(Ip ip, std::size_t bits) {
  for (unsigned char& byte : ip) {
    const std::size_t kept = std::min<std::size_t>(bits, 8);
    byte &= static_cast<unsigned char>(0xFF00U >> kept);
    bits -= kept;
  }
  return ip;
}

}  // namespace

IpRange::IpRange(std::string_view text) {
  std::string_view length = core::trim(text);
  const bool has_length = length.find('/') != std::string_view::npos;
  const std::string_view address = core::take_until(length, '/');
  const std::size_t width = address.find(':') == std::string_view::npos ? 32 : 128;
  const auto ip = parse_ip(address);
  const auto bits = has_length ? core::parse_unsigned(length) : width;
  if (!ip || !bits || *bits > width) {
    throw core::BadValue{fmt::format("'{}' is not a range of addresses; write one like 10.0.0.0/8 or fd00::/8", text)};
  }
  bits_ = 128 - width + *bits;
  first_ = masked(*ip, bits_);
}

bool IpRange::contains(std::string_view address) const {
  const auto ip = parse_ip(address);
  return ip && masked(*ip, bits_) == first_;
}

std::string plain_ip(std::string_view text) {
  const auto ip = parse_ip(without_port_or_zone(text));
  if (!ip) return std::string{text};
  const bool is_v4 = masked(*ip, mapped_bytes * 8) == mapped_prefix;
  std::array<char, INET6_ADDRSTRLEN> spelled{};
  return inet_ntop(is_v4 ? AF_INET : AF_INET6, &ip->at(is_v4 ? mapped_bytes : 0), spelled.data(), spelled.size());
}

bool is_trusted(std::string_view address, std::span<const IpRange> trusted_proxies) {
  return std::ranges::any_of(trusted_proxies, [&](const IpRange& range) { return range.contains(address); });
}

std::string client_ip(const Request& request, std::span<const IpRange> trusted_proxies) {
  std::vector<std::string_view> hops;
  for (const Header& header : request.headers) {
    for (std::string_view rest = header.is("X-Forwarded-For") ? header.value : ""; !rest.empty();) {
      if (const std::string_view hop = core::trim(core::take_until(rest, ',')); !hop.empty()) hops.push_back(hop);
    }
  }
  std::string nearest = plain_ip(request.peer_ip);
  for (; !hops.empty() && is_trusted(nearest, trusted_proxies); hops.pop_back()) nearest = plain_ip(hops.back());
  return nearest;
}

}  // namespace onceguard::http
