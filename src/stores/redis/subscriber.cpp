#include "stores/redis/subscriber.h"

#include <fmt/format.h>

#include <utility>

namespace onceguard::stores::redis {

void Subscriber::move_to(const core::Address& server) {
  if (!connection_) {
    connection_.emplace(url_, server, Connection::Peer::server, loop_, static_cast<Connection::Observer&>(*this));
  } else if (!is_at(server)) {
    was_ready_ = false;  // the waiters are woken once they are subscribed there
    connection_->set_address(server);
    connection_->drop("the subscriptions move to another server");
  }
}

void Subscriber::watch(const std::string& channel, core::Task wake) {
  watches_[channel] = std::move(wake);
  send("SUBSCRIBE", channel);
}

void Subscriber::unwatch(const std::string& channel) {
  watches_.erase(channel);
  send("UNSUBSCRIBE", channel);
}

void Subscriber::send(std::string_view command, std::string_view channel) {
  if (connection_ && connection_->ready()) connection_->send({command, channel});
}

void Subscriber::on_ready() {
  was_ready_ = true;
  for (const auto& [channel, wake] : watches_) send("SUBSCRIBE", channel);
}

void Subscriber::on_reply(Reply reply) {
  if (reply.element(0).text() == "subscribe") {
    on_message(reply.element(1).text());
  } else if (reply.is_error() && !std::exchange(warned_, true)) {
    log_.write({.level = core::Level::warn,
                .event = "subscription_refused",
                .detail = fmt::format("waiters wake only when a lease or their wait ends: {}", reply.text())});
  }
}

void Subscriber::on_message(std::string_view channel) {
  const auto watch = watches_.find(channel);
  if (watch == watches_.end()) return;
  const core::Task wake = watch->second;  // a copy, as it may end its own watch
  wake();
}

// Waking the waiters lets them notice a store that is down. They are woken again once they are subscribed again.
void Subscriber::on_down(const std::string& /*why*/) {
  if (!std::exchange(was_ready_, false)) return;
  for (const auto& [channel, wake] : std::map{watches_}) on_message(channel);  // a wake may end any watch
}

}  // namespace onceguard::stores::redis
