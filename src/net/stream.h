#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "core/units.h"
#include "net/event_loop.h"

namespace onceguard::net {

// A connection with a buffer in each direction. It reads ahead by itself, up to a limit, and calls its listener
// whenever anything below may have changed; never from inside one of its own methods. Destroying it closes it.
class Stream {
 public:
  class Channel;  // net/channel.h

  // Producers stop while unsent() is above this, which is what passes back-pressure from one peer to the other.
  static constexpr std::size_t window = 64 * core::kib;

  explicit Stream(std::shared_ptr<Channel> channel) : channel_{std::move(channel)} {}
  Stream(Stream&&) noexcept = default;
  Stream& operator=(Stream&&) = delete;
  ~Stream();

  void on_change(core::Task listener);
  // Reading pauses while input() is this long. `window` unless set.
  void read_ahead(std::size_t limit);

  // True from when the connection was made, also after it has ended.
  [[nodiscard]] bool connected() const;
  // Nothing will be added to input(): the peer has finished sending, or the connection has failed.
  [[nodiscard]] bool ended() const;
  [[nodiscard]] bool ended_abruptly() const;  // a TLS connection, without close_notify
  // Like ended(), but also true if the peer has closed and we have not yet read that far.
  [[nodiscard]] bool peer_has_finished() const;
  // Nothing more can be sent. What the peer sent before may still arrive.
  [[nodiscard]] bool failed() const;
  [[nodiscard]] const std::string& failure() const;
  // The peer refused the TLS handshake after it seemed complete, and so has read nothing.
  [[nodiscard]] bool handshake_refused() const;
  // It failed because this machine had no descriptor or memory left for it.
  [[nodiscard]] bool lacked_resources() const;

  [[nodiscard]] std::string_view input() const;
  void consume(std::size_t size);

  // Append to output(), then flush() once for the whole message.
  std::string& output();
  void flush();
  [[nodiscard]] std::size_t unsent() const;
  // Tells the peer that nothing follows. Only when unsent() is zero.
  void finish_sending();
  // The same for TLS alone, before a close. Without it, the peer has to suspect that the last message was cut short.
  void send_close_notify();
  // Makes closing a reset, which the peer cannot take for the end of a message.
  void reset_on_close();
  // Turns on TCP keep-alive, for a connection that may be idle for any time.
  void probe_when_idle();

  [[nodiscard]] std::uint64_t received() const;
  [[nodiscard]] std::uint64_t sent() const;

 private:
  std::shared_ptr<Channel> channel_;
};

}  // namespace onceguard::net
