#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "config/settings.h"
#include "core/log.h"
#include "gateway/idle_timer.h"
#include "gateway/message_reader.h"
#include "http/message.h"
#include "net/stream.h"

namespace onceguard::gateway {

struct ReplyHead {
  unsigned status = 0;
  std::string_view reason;
  const http::Headers& headers;
  std::optional<std::uint64_t> length;
};

// In bytes a second. A body that a guard holds takes memory from other requests, so the more it takes, the faster it
// has to come. One that streams under a lock holds only its key.
constexpr std::size_t min_rate_of_held_body(std::size_t size) { return std::max(core::kib, size / 1000); }
inline constexpr std::size_t min_rate_under_lock = 64;

// One client's connection: it reads requests, frames replies, and deals with a client that is silent, slow or not
// speaking HTTP. Writing to a client that has gone does nothing.
class ClientConnection : core::NonMovable {
 public:
  // `on_change` must outlive the connection.
  ClientConnection(net::Stream stream, core::Loop& loop, const config::Settings& settings, core::Log& log,
                   const core::Task& on_change);

  // True once the next request's head is complete and valid.
  bool read_head();
  MessageHead& head() { return reader_.head(); }

  // Appends what has come of the body. Until the body is whole, or pause_body(), the client must send `min_rate` bytes
  // a second, averaged over `timeouts.client`.
  void read_body(std::string& body, std::size_t min_rate);
  void pause_body() { awaited_ = std::nullopt; }
  [[nodiscard]] bool body_complete() const { return reader_.state() == MessageReader::State::complete; }

  // It has closed at least its own direction. It may still be reading.
  [[nodiscard]] bool hung_up() const { return !stream_ || stream_->peer_has_finished(); }
  // The reply is still wanted, and can be sent.
  [[nodiscard]] bool wants_reply() const { return phase_ == Phase::request || phase_ == Phase::replying; }
  [[nodiscard]] bool awaits_head() const { return phase_ == Phase::request; }
  [[nodiscard]] bool congested() const { return stream_ && stream_->unsent() > net::Stream::window; }
  [[nodiscard]] bool closed() const { return !stream_; }

  // Whether it has itself refused a request since the last call: one that was malformed, too slow or over a limit.
  bool take_refusal() { return std::exchange(has_refused_, false); }
  // Of the latest request's reply. Zero until that has begun.
  [[nodiscard]] unsigned status() const { return status_; }

  void send_interim(const ReplyHead& head);
  void send(const http::Reply& reply);
  // Answers `overloaded` without reading a request, and closes.
  void refuse_unread();
  void begin_reply(const ReplyHead& head);
  void send_body(std::string_view piece);
  // True if the socket has taken all that was written.
  bool flush();
  void end_reply();
  // Ends the connection so that the client cannot mistake a partial reply for a complete one.
  void abort();
  // Grants a WebSocket upgrade, and gives the connection to the caller.
  net::Stream switch_protocols(const ReplyHead& head);

  // The connection is closed after the current request, or now if there is none.
  void close_after_request() { last_ = true; }

  // Call at the end of every turn. It sends what was written, updates the timeout, and closes a connection that has
  // ended.
  void update();

 private:
  enum class Phase : std::uint8_t { head, request, replying, closing, lingering, closed };

  bool check_head();
  void refuse(unsigned status, std::string_view code, std::string_view detail);
  void on_idle_timeout();
  void finish_closing();
  void update_timeout();
  void close();

  std::optional<net::Stream> stream_;
  const config::Settings& settings_;
  core::Log& log_;
  const core::Task& on_change_;
  MessageReader reader_;
  Phase phase_ = Phase::head;
  std::optional<std::size_t> awaited_;  // the least rate of a body that is awaited
  unsigned status_ = 0;
  bool has_refused_ = false;
  bool head_begun_ = false;
  bool last_ = false;
  bool head_request_ = false;
  bool sends_body_ = false;
  bool chunked_ = false;
  bool ends_with_connection_ = false;
  IdleTimer idle_timer_;
};

}  // namespace onceguard::gateway
