#pragma once

#include <functional>
#include <memory>
#include <string>

#include "net/asio.h"
#include "net/tls.h"

namespace onceguard::net {

// TLS on a socket. One read and one write may be pending at once.
class TlsSession : core::NonMovable {
 public:
  using Handler = std::function<void(const ErrorCode&, std::size_t)>;

  // The error of a read when the peer closes without TLS's close_notify, as many do.
  static constexpr auto abrupt_end = boost::asio::error::shut_down;

  // The server's side.
  TlsSession(Socket& socket, TlsConfig config);
  // The client's side. The peer's certificate must name `host`.
  TlsSession(Socket& socket, TlsConfig config, const std::string& host);
  ~TlsSession();

  // `done` gets the reason for a failure, or an empty string.
  void handshake(std::function<void(std::string)> done);
  // Whether this error of the first read proves that the server took no data.
  [[nodiscard]] bool is_handshake_refusal(const ErrorCode& first_read) const;
  // Only while no write is pending, and on a socket that does not block. Reading can go on afterwards.
  void send_close_notify();

  void read_some(boost::asio::mutable_buffer buffer, Handler handler);
  void write_some(boost::asio::const_buffer buffer, Handler handler);

 private:
  struct Layer;
  TlsConfig config_;
  bool is_client_ = false;
  std::unique_ptr<Layer> layer_;
};

}  // namespace onceguard::net
