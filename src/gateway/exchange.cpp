#include "gateway/exchange.h"

#include <utility>

namespace onceguard::gateway {
namespace {

// A larger body takes over a millisecond to canonicalise, which the loop's other requests should not wait for.
constexpr std::size_t largest_body_on_loop = 64 * core::kib;

http::Request take_request(Head& head, const std::string& peer_ip) {
  return {.method = std::move(head.method),
          .target = std::move(head.target),
          .headers = std::move(head.headers),
          .peer_ip = peer_ip};
}

}  // namespace

Exchange::Exchange(Context& context, ClientLink& client, const std::string& peer_ip, const core::Task& on_change)
    : context_{context},
      client_{client},
      on_change_{on_change},
      passage_{context.rules, take_request(client.head(), peer_ip), context.log},
      share_{context.budgets.buffered},
      hang_up_check_{context.loop, on_change} {}

void Exchange::advance() {
  if (phase_ == Phase::starting) start();
  if (phase_ == Phase::gathering) gather();
  if (phase_ == Phase::claiming && !stopped_waiting_) watch_for_hang_up();
  if (phase_ == Phase::decided) on_decided();
  if (phase_ == Phase::replaying && replay_->advance(client_)) phase_ = Phase::finished;
  if (relay_) relay_->advance();
}

void Exchange::refuse_connection() {
  client_.make_last();
  answer(passage_.failure(Outcome::overloaded, "over limits.connections"));
}

void Exchange::on_decided() {
  if (passage_.answer()) {
    answer(*passage_.answer());
  } else {
    phase_ = Phase::relaying;
    relay_.emplace(context_, client_, passage_, share_, on_change_);
  }
}

void Exchange::start() {
  if (passage_.needs_whole_request()) {
    const std::uint64_t length = client_.head().length.value_or(0);
    phase_ = Phase::gathering;
    if (refuse_past_limits(length, context_.budgets.buffered.has_room_for(length))) return;
    if (!client_.body_complete() && passage_.request().headers.lists("Expect", "100-continue")) {
      client_.send_interim({100, "Continue", {}, std::nullopt});
    }
    return;
  }
  // What came with the head is read now: bad framing then claims no key, and a refusal need not close the connection.
  client_.read_body(passage_.request().body, 0);
  client_.pause_body();
  if (client_.listening()) {
    identify();
  } else {
    phase_ = Phase::finished;
  }
}

void Exchange::gather() {
  std::string& body = passage_.request().body;
  client_.read_body(body, min_rate_of_held_body(body.size()));
  if (!client_.listening()) {
    phase_ = Phase::finished;
  } else if (!refuse_past_limits(body.size(), share_.resize(body.size())) && client_.body_complete()) {
    identify();
  }
}

bool Exchange::refuse_past_limits(std::size_t size, bool has_room) {
  const bool too_large = size > context_.settings.limits.body;
  if (!too_large && has_room) return false;
  client_.pause_body();
  passage_.refuse_body(too_large ? Outcome::too_large : Outcome::overloaded);
  if (passage_.answer()) {
    phase_ = Phase::decided;
  } else {
    identify();
  }
  return true;
}

void Exchange::identify() {
  const bool is_large = passage_.request().body.size() > largest_body_on_loop || passage_.inflates_body();
  if (!is_large || !passage_.needs_whole_request()) {
    passage_.identify();
    claim();
    return;
  }
  phase_ = Phase::identifying;
  context_.side_threads.run([this] { passage_.identify(); }, context_.loop,
                            [this, &on_change = on_change_] {
                              claim();
                              on_change();
                            });
}

void Exchange::claim() {
  // Room is only looked for here, and taken by the relay, so that waiters and replays use none.
  if (passage_.has_keys() && !context_.budgets.in_flight.has_room_for(1)) {
    answer(passage_.failure(Outcome::overloaded, "over limits.in_flight"));
    return;
  }
  phase_ = Phase::claiming;
  passage_.claim(context_.engine, [this] {
    phase_ = Phase::decided;
    on_change_();
  });
}

void Exchange::watch_for_hang_up() {
  stopped_waiting_ = client_.hung_up();
  if (stopped_waiting_) {
    passage_.stop_waiting();
  } else if (!client_.body_complete()) {
    // Behind a body that is not being read, the end of a connection is no event.
    hang_up_check_.set_by(context_.loop.now() + std::chrono::milliseconds{20});
  }
}

void Exchange::answer(const http::Reply& reply) {
  phase_ = Phase::finished;
  std::string{}.swap(passage_.request().body);
  share_.resize(0);
  if (reply.stored_body.size() <= net::Stream::window) {
    client_.send(reply);
  } else if (auto reservation = context_.replay_memory.reserve(reply.stored)) {
    client_.begin_reply({reply.status, http::reason_phrase(reply.status), reply.headers, reply.stored_body.size()});
    replay_.emplace(reply.stored_body, std::move(reservation));
    phase_ = Phase::replaying;
  } else {
    client_.send(passage_.failure(Outcome::overloaded, "no room within limits.buffered for a stored reply"));
  }
  passage_.answer().reset();
}

}  // namespace onceguard::gateway
