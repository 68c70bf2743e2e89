#include "gateway/replay_sender.h"

#include "gateway/budgets.h"

namespace onceguard::gateway {

struct ReplayBudget::Reservation : core::NonMovable {
  Reservation(ReplayBudget& owner, core::SharedBytes bytes)
      : memory{owner}, stored{std::move(bytes)}, buffered{owner.budget_} {}
  ~Reservation() { memory.reservations_.erase(stored.get()); }

  ReplayBudget& memory;
  core::SharedBytes stored;
  Budget::Reservation buffered;
};

std::shared_ptr<const void> ReplayBudget::reserve(const core::SharedBytes& stored) {
  if (const auto found = reservations_.find(stored.get()); found != reservations_.end()) return found->second.lock();
  auto reservation = std::make_shared<Reservation>(*this, stored);
  if (!reservation->buffered.resize(stored->size(), reply_excess)) return nullptr;
  reservations_.emplace(stored.get(), reservation);
  return reservation;
}

bool ReplaySender::advance(ClientConnection& client) {
  constexpr std::size_t piece_size = 32 * core::kib;
  while (!rest_.empty() && client.wants_reply() && client.flush()) {
    const std::string_view piece = rest_.substr(0, piece_size);
    client.send_body(piece);
    rest_.remove_prefix(piece.size());
  }
  if (rest_.empty()) client.end_reply();
  return rest_.empty() || !client.wants_reply();
}

}  // namespace onceguard::gateway
