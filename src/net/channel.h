#pragma once

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "net/asio.h"
#include "net/stream.h"
#include "net/tls_session.h"

namespace onceguard::net {

// A stream's state. Pending operations keep it alive after the stream is gone.
class Stream::Channel : public std::enable_shared_from_this<Channel> {
 public:
  explicit Channel(Socket socket) : socket_{std::move(socket)} {}

  // For a socket that a listener has accepted. `tls` may be null.
  void accept(TlsConfig tls);
  // Call before connect().
  void use_tls(TlsConfig config, const std::string& host);
  // Tries each endpoint in turn, starting at index `*first`. If it is closed before it connects, it increments
  // `*first`.
  void connect(std::vector<Tcp::endpoint> endpoints, std::shared_ptr<std::size_t> first);
  void fail(std::string why);

 private:
  friend class Stream;

  static constexpr std::size_t small_read = 4 * core::kib;
  using LargeBuffer = std::array<char, window>;

  void start();
  void on_connect_error(ErrorCode error, const Tcp::endpoint& endpoint);
  void on_connected();
  void shake_hands();
  void start_io();
  void close();
  void notify();
  void read();
  void on_read(const ErrorCode& error, std::size_t size);
  void consume(std::size_t size);
  void flush();
  void write_rest();
  void on_written(const ErrorCode& error, std::size_t size);
  void fail_sending(const ErrorCode& error);

  Socket socket_;
  std::unique_ptr<TlsSession> tls_;
  std::shared_ptr<std::size_t> first_endpoint_;
  core::Task listener_;
  std::string failure_;
  bool connected_ = false;
  bool ended_ = false;
  bool ended_abruptly_ = false;
  bool handshake_refused_ = false;
  bool lacked_resources_ = false;
  bool closed_ = false;

  std::string input_;
  std::size_t consumed_ = 0;
  std::size_t read_ahead_ = window;
  bool reading_ = false;
  std::uint64_t received_ = 0;

  std::string output_;
  std::string sending_;  // the socket is working on this, so it must not move
  std::size_t sending_done_ = 0;
  std::uint64_t sent_ = 0;

  // An idle connection waits with the small buffer; the large one exists only while reads fill their buffer.
  std::unique_ptr<LargeBuffer> large_buffer_;
  std::array<char, small_read> small_buffer_{};
};

}  // namespace onceguard::net
