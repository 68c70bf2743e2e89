#include "gateway/relay.h"

#include <utility>

namespace onceguard::gateway {
namespace {

using State = MessageReader::State;

// A reply that takes no more than streaming would is not counted against `limits.buffered`.
constexpr std::size_t always_held = net::Stream::window;

MessageReader::Expect reply_to(const http::Request& request) {
  return request.method == "HEAD" ? MessageReader::Expect::reply_to_head : MessageReader::Expect::reply;
}

bool is_event_stream(const http::Headers& headers) {
  std::string_view value = headers.find("Content-Type").value_or("");
  const std::string_view type = core::trim(core::take_until(value, ';'));
  return core::equal_ignoring_case(type, "text/event-stream") ||
         core::equal_ignoring_case(type, "application/x-ndjson");
}

std::string why_broken(const UpstreamLink& link) {
  if (link.reader.state() == State::malformed) return link.reader.fault();
  if (link.reader.state() == State::head_too_large) return "the reply's head is too large";
  return link.stream.failed() ? link.stream.failure() : "the upstream closed without TLS's close_notify";
}

}  // namespace

Relay::Relay(Context& context, ClientLink& client, http::Passage& passage, Budget::Share& share,
             const core::Task& on_change)
    : context_{context},
      client_{client},
      passage_{passage},
      share_{share},
      on_change_{on_change},
      in_flight_{context.budgets.in_flight},
      keep_alive_{context.settings.upstream_keep_alive || !passage.is_guarded()},
      sender_{context, client, passage},
      max_hold_{context.loop, on_change} {}

void Relay::advance() {
  if (phase_ == Phase::connecting) connect();
  if (phase_ == Phase::relaying) relay();
  if (phase_ == Phase::tunnelling) {
    tunnel_->advance();
    if (tunnel_->finished()) phase_ = Phase::finished;
  }
}

void Relay::connect() {
  if (!link_) {
    if (!in_flight_.resize(1)) {
      fail(Outcome::overloaded, "over limits.in_flight");
      return;
    }
    link_ = keep_alive_ ? context_.upstreams.take(on_change_) : context_.upstreams.open(on_change_);
  }
  net::Stream& upstream = link_->stream;
  if (upstream.lacked_resources()) {
    fail(Outcome::overloaded, upstream.failure());
  } else if (upstream.ended() || upstream.failed()) {
    fail(Outcome::upstream_unreachable, upstream.failed() ? upstream.failure() : "the upstream closed the connection");
  } else if (link_->timed_out) {
    fail(Outcome::upstream_unreachable, "no connection within timeouts.connect");
  } else if (!upstream.connected()) {
    link_->patience.wait(context_.settings.timeouts.connect, 0);
  } else if (passage_.refuse_if_lapsed()) {
    context_.upstreams.put_back(std::move(link_));
    passage_.release(after_settling([this] { client_.send(*passage_.answer()); }));
  } else {
    phase_ = Phase::relaying;
    sent_before_ = upstream.sent();
    sent_at_ = context_.loop.now();
    link_->patience.rest();
    link_->reader.begin_next(reply_to(passage_.request()));
    sender_.begin(upstream, keep_alive_);
  }
}

void Relay::relay() {
  net::Stream& upstream = link_->stream;
  if (!sender_.done()) {
    sender_.advance(upstream);
    if (sender_.done() && !reply_) share_.resize(0);
  }
  if (reply_ || read_head()) read_body();

  const bool broke_off = notice_end();
  const MessageReader& reader = link_->reader;
  if (reply_ && reply_->status == 101) {
    switch_protocols();
  } else if (reply_ && reader.state() == State::complete) {
    upstream_awaits_body() ? watch() : complete();
  } else if (upstream.handshake_refused() ||
             (upstream.failed() && upstream.unsent() == 0 && upstream.sent() == sent_before_)) {
    fail(Outcome::upstream_unreachable, upstream.failure());
  } else if (reader.failed() || broke_off) {
    fail(Outcome::unknown, why_broken(*link_));
  } else {
    if (reply_ && (!holding_ || is_event_stream_)) pass_on_reply(false);
    watch();
  }
}

// Tells the reader if the connection has ended. True if it ended in a way that cannot end a reply.
bool Relay::notice_end() {
  const net::Stream& upstream = link_->stream;
  if (!upstream.ended() || link_->reader.state() >= State::complete || client_.congested()) return false;
  // Without TLS's own goodbye, the end may be a cut. That will do for passing on, but not for storing.
  if (upstream.failed() || (holding_ && upstream.ended_abruptly())) return true;
  link_->reader.end_of_input();
  return false;
}

// Some handlers acknowledge a request first, and read it afterwards.
bool Relay::upstream_awaits_body() {
  const net::Stream& upstream = link_->stream;
  if ((sender_.done() && upstream.unsent() == 0) || reply_->status >= 300 || (keep_alive_ && !reply_->keep_alive))
    return false;
  const bool client_holds_back = !client_.body_complete() && passage_.request().headers.find("Expect");
  return !upstream.ended() && !upstream.failed() && !link_->timed_out && !sender_.cut_short() && !client_holds_back;
}

bool Relay::read_head() {
  MessageReader& reader = link_->reader;
  while (!client_.congested()) {
    link_->stream.consume(reader.read_head(link_->stream.input()));
    if (reader.state() == State::head || reader.failed()) return false;
    Head& head = reader.head();
    if (head.status >= 200 || head.status == 101) {
      reply_ = std::move(head);
      context_.upstream_latency.add(context_.loop.now() - sent_at_);
      holding_ = passage_.needs_whole_reply();
      is_event_stream_ = holding_ && is_event_stream(reply_->headers);
      return true;
    }
    if (head.status >= 100) client_.send_interim({head.status, head.reason, head.headers, std::nullopt});
    reader.begin_next(reply_to(passage_.request()));
  }
  return false;
}

void Relay::read_body() {
  if (client_.congested()) return;
  link_->stream.consume(link_->reader.read_body(link_->stream.input(), body_));
  holding_ = holding_ && can_hold_reply();
}

bool Relay::can_hold_reply() {
  const bool more_to_come = link_->reader.state() == State::body;
  if ((more_to_come ? reply_->length.value_or(body_.size()) : body_.size()) > context_.settings.limits.reply) {
    return false;
  }
  return body_.size() <= always_held || share_.resize(passage_.request().body.size() + body_.size(), reply_excess);
}

void Relay::pass_on_reply(bool whole) {
  if (!std::exchange(answered_, true)) {
    const bool has_body = http::status_allows_body(reply_->status) && passage_.request().method != "HEAD";
    const http::Headers headers = passage_.label(reply_->status, reply_->headers);
    client_.begin_reply({reply_->status, reply_->reason, headers, whole && has_body ? body_.size() : reply_->length});
  }
  client_.send_body(std::string_view{body_}.substr(passed_on_));
  passed_on_ = holding_ ? body_.size() : 0;
  if (holding_) return;
  body_.clear();
  if (body_.capacity() > 4 * net::Stream::window) body_.shrink_to_fit();
}

void Relay::watch() {
  if (link_->timed_out) {
    on_timeout();
  } else if (sender_.cut_short()) {
    // An upstream cannot have acted on a whole request, unless it has shown otherwise by answering.
    link_.reset();
    reply_ ? passage_.abandon(after_settling(nullptr)) : passage_.release(after_settling(nullptr));
  } else if (!client_.listening() && !passage_.holds_claims()) {
    link_.reset();
    phase_ = Phase::finished;
  } else if (!client_.listening() || (client_.hung_up() && passage_.holds_claims())) {
    wait_for_retrys_sake();
  } else {
    set_clock();
  }
}

void Relay::wait_for_retrys_sake() {
  if (context_.loop.now() >= passage_.held_until()) {
    fail(Outcome::unknown, "the client has left, and no whole reply came within max_hold");
    return;
  }
  max_hold_.set_by(passage_.held_until());
  set_clock();
}

void Relay::set_clock() {
  const net::Stream& upstream = link_->stream;
  const bool upstreams_turn = sender_.done() || upstream.unsent() > 0 || upstream.failed();
  if (upstreams_turn && client_.listening() && !client_.congested()) {
    link_->patience.wait(context_.settings.timeouts.upstream, upstream.sent() + upstream.received());
  } else {
    link_->patience.rest();
  }
}

void Relay::on_timeout() {
  const std::string cause = "the upstream was silent for timeouts.upstream";
  if (!passage_.holds_claims() || !client_.body_complete()) {
    fail(Outcome::upstream_timeout, cause);
    return;
  }
  link_->timed_out = false;
  client_.make_last();  // this connection's object goes on waiting for the upstream
  if (!std::exchange(answered_, true)) client_.send(passage_.failure(Outcome::upstream_timeout, cause));
  client_.cut();
  watch();
}

void Relay::complete() {
  if (!keep_alive_ || !reply_->keep_alive) {
    context_.upstreams.await_close(std::move(link_));
  } else if (sender_.done()) {
    context_.upstreams.put_back(std::move(link_));
  }
  in_flight_.resize(0);
  link_.reset();
  const auto body = holding_ ? std::optional<std::string_view>{body_} : std::nullopt;
  passage_.settle(reply_->status, reply_->headers, body, after_settling([this] {
                    holding_ = false;
                    pass_on_reply(true);
                    client_.end_reply();
                  }));
}

void Relay::switch_protocols() {
  if (!reply_->websocket || !client_.head().websocket || !sender_.done()) {
    fail(Outcome::unknown, "the upstream switched to a protocol that was not asked for");
    return;
  }
  link_->patience.rest();
  passage_.settle(reply_->status, reply_->headers, std::nullopt, after_settling([this] {
                    if (!client_.awaits_head()) return;
                    const http::Headers headers = passage_.label(reply_->status, reply_->headers);
                    tunnel_ = std::make_unique<Tunnel>(
                        client_.switch_protocols({reply_->status, reply_->reason, headers, std::nullopt}),
                        std::move(link_->stream), context_.loop, context_.settings.timeouts.client, on_change_);
                  }));
}

void Relay::fail(Outcome outcome, std::string cause) {
  link_.reset();
  in_flight_.resize(0);
  core::Task done = after_settling([this, outcome, cause = std::move(cause)] {
    if (answered_) {
      context_.log.write({.event = "reply_lost", .detail = cause});  // the request has had its one outcome
    } else {
      client_.send(passage_.failure(outcome, cause));
    }
    client_.cut();
  });
  if (outcome == Outcome::upstream_unreachable || outcome == Outcome::overloaded) {
    passage_.release(std::move(done));
  } else {
    passage_.abandon(std::move(done));
  }
}

core::Task Relay::after_settling(core::Task then) {
  phase_ = Phase::settling;
  client_.pause_body();
  then_ = std::move(then);
  return [this] {
    if (then_) then_();
    phase_ = tunnel_ ? Phase::tunnelling : Phase::finished;
    on_change_();
  };
}

}  // namespace onceguard::gateway
