#pragma once

#include <boost/asio/ssl/context.hpp>
#include <string>

namespace onceguard::net {

struct TlsContext : boost::asio::ssl::context {
  explicit TlsContext(method side) : context{side} { set_options(no_sslv3 | no_tlsv1 | no_tlsv1_1); }

  std::string expected_name;
};

}  // namespace onceguard::net
