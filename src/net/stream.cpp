#include "net/channel.h"

#include <fcntl.h>
#include <poll.h>

#include <algorithm>
#include <boost/asio/connect.hpp>
#include <boost/asio/post.hpp>
#include <utility>

namespace onceguard::net {
namespace {

// Keeps room for ordinary messages, and gives back what a large one took.
void reset(std::string& buffer) {
  constexpr std::size_t kept = 2 * core::kib;
  buffer.clear();
  if (buffer.capacity() > kept) buffer.shrink_to_fit();
}

}  // namespace

void Stream::Channel::start() {
  ErrorCode ignored;  // a socket that is already dead shows that on its first read
  std::ignore = socket_.set_option(Tcp::no_delay{true}, ignored);
  std::ignore = socket_.non_blocking(true, ignored);
  connected_ = true;
  read();
}

void Stream::Channel::accept(TlsConfig tls) {
  if (!tls) {
    start();
    return;
  }
  tls_ = std::make_unique<TlsSession>(socket_, std::move(tls));
  shake_hands();
}

void Stream::Channel::connect(std::vector<Tcp::endpoint> endpoints, std::shared_ptr<std::size_t> first) {
  if (closed_) return;
  std::ranges::rotate(endpoints, endpoints.begin() + static_cast<std::ptrdiff_t>(*first % endpoints.size()));
  first_endpoint_ = std::move(first);
  boost::asio::async_connect(
      socket_, endpoints,
      [self = shared_from_this(), last = endpoints.back()](const ErrorCode& error, const Tcp::endpoint&) {
        if (self->closed_) return;
        if (error) {
          self->on_connect_error(error, last);
        } else {
          self->on_connected();
        }
      });
}

void Stream::Channel::on_connect_error(ErrorCode error, const Tcp::endpoint& endpoint) {
  // That is how Asio reports a socket that it could not open, whether descriptors are lacking or IPv6 is.
  const bool no_socket = error == boost::asio::error::operation_aborted;
  if (no_socket) std::ignore = Socket{socket_.get_executor()}.open(endpoint.protocol(), error);
  const bool no_descriptor = no_socket && error != boost::asio::error::address_family_not_supported;
  lacked_resources_ = no_descriptor || error == boost::asio::error::no_buffer_space;
  fail(no_descriptor ? "no socket could be opened; the limit of file descriptors may be too low" : error.message());
}

void Stream::Channel::use_tls(TlsConfig config, const std::string& host) {
  tls_ = std::make_unique<TlsSession>(socket_, std::move(config), host);
}

void Stream::Channel::on_connected() {
  fcntl(socket_.native_handle(), F_SETFD, FD_CLOEXEC);  // the library's host may start other programs
  tls_ ? shake_hands() : start_io();
}

void Stream::Channel::shake_hands() {
  ErrorCode ignored;
  std::ignore = socket_.set_option(Tcp::no_delay{true}, ignored);
  tls_->handshake([self = shared_from_this()](std::string failure) {
    if (failure.empty()) {
      self->start_io();
    } else {
      self->fail(std::move(failure));
    }
  });
}

void Stream::Channel::start_io() {
  start();
  flush();
  notify();
}

void Stream::Channel::fail(std::string why) {
  failure_ = std::move(why);
  ended_ = true;
  notify();
}

void Stream::Channel::close() {
  if (first_endpoint_ && !connected_) ++*first_endpoint_;  // so that the next connection tries another address first
  closed_ = true;
  listener_ = nullptr;
  ErrorCode ignored;
  std::ignore = socket_.close(ignored);
}

void Stream::Channel::notify() {
  if (const core::Task listener = listener_) listener();  // a copy, as it may replace itself
}

void Stream::Channel::read() {
  if (reading_ || ended_ || closed_ || !connected_ || input_.size() - consumed_ >= read_ahead_) return;
  reading_ = true;
  const auto buffer = large_buffer_ ? boost::asio::buffer(*large_buffer_) : boost::asio::buffer(small_buffer_);
  auto handler = [self = shared_from_this()](const ErrorCode& error, std::size_t size) { self->on_read(error, size); };
  if (tls_) {
    tls_->read_some(buffer, std::move(handler));
  } else {
    socket_.async_read_some(buffer, std::move(handler));
  }
}

void Stream::Channel::on_read(const ErrorCode& error, std::size_t size) {
  reading_ = false;
  input_.erase(0, std::exchange(consumed_, 0));
  input_.append(large_buffer_ ? large_buffer_->data() : small_buffer_.data(), size);
  received_ += size;
  if (size < (large_buffer_ ? window : small_read)) {
    large_buffer_.reset();
  } else if (!large_buffer_) {
    large_buffer_ = std::make_unique_for_overwrite<LargeBuffer>();
  }
  if (error) {
    ended_ = true;
    ended_abruptly_ = error == TlsSession::abrupt_end;
    handshake_refused_ = tls_ && received_ == 0 && tls_->is_handshake_refusal(error);
    if (handshake_refused_) failure_ = "TLS: " + error.message();
    if (error != boost::asio::error::eof && !ended_abruptly_ && failure_.empty()) failure_ = error.message();
  }
  read();
  notify();
}

void Stream::Channel::consume(std::size_t size) {
  consumed_ += size;
  if (consumed_ == input_.size()) {
    consumed_ = 0;
    reset(input_);
  }
  read();
}

void Stream::Channel::flush() {
  if (!failure_.empty()) reset(output_);
  if (!connected_ || closed_ || output_.empty() || !sending_.empty()) return;

  // Most messages fit the socket's buffer, and then need no callback.
  ErrorCode error;
  const std::size_t size = tls_ ? 0 : socket_.write_some(boost::asio::buffer(output_), error);
  sent_ += size;
  if (size == output_.size()) {
    reset(output_);
  } else if (error && error != boost::asio::error::would_block) {
    fail_sending(error);
    boost::asio::post(socket_.get_executor(), [self = shared_from_this()] { self->notify(); });
  } else {
    sending_.swap(output_);
    sending_done_ = size;
    write_rest();
  }
}

void Stream::Channel::write_rest() {
  const auto buffer = boost::asio::buffer(sending_) + sending_done_;
  auto handler = [self = shared_from_this()](const ErrorCode& error, std::size_t size) {
    self->on_written(error, size);
  };
  if (tls_) {
    tls_->write_some(buffer, std::move(handler));
  } else {
    socket_.async_write_some(buffer, std::move(handler));
  }
}

void Stream::Channel::on_written(const ErrorCode& error, std::size_t size) {
  sent_ += size;
  sending_done_ += size;
  if (error) {
    fail_sending(error);
  } else if (sending_done_ < sending_.size()) {
    write_rest();
  } else {
    reset(sending_);
    sending_done_ = 0;
    flush();
  }
  notify();
}

void Stream::Channel::fail_sending(const ErrorCode& error) {
  if (failure_.empty()) failure_ = error.message();
  reset(output_);
  reset(sending_);
  sending_done_ = 0;
}

Stream::~Stream() {
  if (channel_) channel_->close();
}

void Stream::on_change(core::Task listener) { channel_->listener_ = std::move(listener); }

void Stream::read_ahead(std::size_t limit) {
  channel_->read_ahead_ = limit;
  channel_->read();
}

void Stream::send_close_notify() {
  if (channel_->tls_ && connected() && !failed()) channel_->tls_->send_close_notify();
}

void Stream::finish_sending() {
  send_close_notify();
  ErrorCode ignored;  // the peer may have gone already
  std::ignore = channel_->socket_.shutdown(Socket::shutdown_send, ignored);
}

void Stream::reset_on_close() {
  ErrorCode ignored;
  std::ignore = channel_->socket_.set_option(Socket::linger{true, 0}, ignored);
}

void Stream::probe_when_idle() {
  ErrorCode ignored;
  std::ignore = channel_->socket_.set_option(Socket::keep_alive{true}, ignored);
}

bool Stream::peer_has_finished() const {
  pollfd socket{.fd = channel_->socket_.native_handle(), .events = POLLRDHUP};
  return channel_->ended_ || (!channel_->reading_ && poll(&socket, 1, 0) > 0);
}

bool Stream::ended_abruptly() const { return channel_->ended_abruptly_; }
bool Stream::handshake_refused() const { return channel_->handshake_refused_; }
bool Stream::lacked_resources() const { return channel_->lacked_resources_; }
bool Stream::connected() const { return channel_->connected_; }
bool Stream::ended() const { return channel_->ended_; }
bool Stream::failed() const { return !channel_->failure_.empty(); }
const std::string& Stream::failure() const { return channel_->failure_; }
std::string_view Stream::input() const { return std::string_view{channel_->input_}.substr(channel_->consumed_); }
void Stream::consume(std::size_t size) { channel_->consume(size); }
std::string& Stream::output() { return channel_->output_; }
void Stream::flush() { channel_->flush(); }
std::size_t Stream::unsent() const {
  return channel_->output_.size() + channel_->sending_.size() - channel_->sending_done_;
}
std::uint64_t Stream::received() const { return channel_->received_; }
std::uint64_t Stream::sent() const { return channel_->sent_; }

}  // namespace onceguard::net
