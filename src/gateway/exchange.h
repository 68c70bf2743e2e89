#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "gateway/relay.h"

namespace onceguard::gateway {

// One request, from its head to its reply: it gathers what the guards need, claims their keys, and then answers in
// their name or starts a relay. Until it has finished() it may be destroyed only together with its loop.
class Exchange : core::Pinned {
 public:
  Exchange(Context& context, ClientLink& client, const std::string& peer_ip, const core::Task& on_change);

  // For a request on a connection past `limits.connections`. Call it before advance().
  void refuse_connection();
  void advance();
  [[nodiscard]] bool finished() const { return relay_ ? relay_->finished() : phase_ == Phase::finished; }
  [[nodiscard]] bool tunnelling() const { return relay_ && relay_->tunnelling(); }

 private:
  enum class Phase : std::uint8_t {
    starting,
    gathering,
    identifying,
    claiming,
    decided,
    relaying,
    replaying,
    finished
  };

  void start();
  void gather();
  bool refuse_past_limits(std::size_t size, bool has_room);
  void identify();
  void claim();
  void watch_for_hang_up();
  void on_decided();
  void answer(const http::Reply& reply);

  Context& context_;
  ClientLink& client_;
  const core::Task& on_change_;
  http::Passage passage_;
  Budget::Share share_;
  Phase phase_ = Phase::starting;
  bool stopped_waiting_ = false;
  core::Timer hang_up_check_;
  std::optional<Relay> relay_;
  std::optional<ReplaySender> replay_;
};

}  // namespace onceguard::gateway
