#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "gateway/request_sender.h"
#include "gateway/tunnel.h"

namespace onceguard::gateway {

// Takes a request that may run to the upstream, once, and brings the reply back. It settles the request's claims
// before the client has the reply's last byte, and goes on without the client if that has left.
class Relay : core::Pinned {
 public:
  Relay(Context& context, ClientLink& client, http::Passage& passage, Budget::Share& share,
        const core::Task& on_change);

  void advance();
  [[nodiscard]] bool finished() const { return phase_ == Phase::finished; }
  [[nodiscard]] bool tunnelling() const { return phase_ == Phase::tunnelling; }

 private:
  enum class Phase : std::uint8_t { connecting, relaying, settling, tunnelling, finished };

  void connect();
  void relay();
  bool notice_end();
  bool upstream_awaits_body();
  bool read_head();
  void read_body();
  bool can_hold_reply();
  void pass_on_reply(bool whole);
  void watch();
  void wait_for_retrys_sake();
  void set_clock();
  void on_timeout();

  void complete();
  void switch_protocols();
  void fail(Outcome outcome, std::string cause);
  // What to call once the claims are settled: it runs `then`, and ends the relay.
  core::Task after_settling(core::Task then);

  Context& context_;
  ClientLink& client_;
  http::Passage& passage_;
  Budget::Share& share_;
  const core::Task& on_change_;
  Budget::Share in_flight_;
  bool keep_alive_;
  RequestSender sender_;
  std::unique_ptr<UpstreamLink> link_;
  Phase phase_ = Phase::connecting;
  std::uint64_t sent_before_ = 0;
  core::Instant sent_at_;

  std::optional<Head> reply_;
  std::string body_;           // read from the upstream, and not yet passed on or still held
  std::size_t passed_on_ = 0;  // of `body_`
  bool answered_ = false;
  bool holding_ = false;          // the reply is kept until it is whole
  bool is_event_stream_ = false;  // it is passed on meanwhile

  core::Task then_;
  core::Timer max_hold_;
  std::unique_ptr<Tunnel> tunnel_;
};

}  // namespace onceguard::gateway
