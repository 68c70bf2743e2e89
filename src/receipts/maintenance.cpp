#include "receipts/maintenance.h"

#include <utility>

#include "receipts/sweeper.h"

namespace onceguard::receipts {

void Maintenance::use(Guards guards) {
  guards_ = std::move(guards);
  if (!guards_.empty() && !unknown_keys_) {
    unknown_keys_.emplace(session_, engine_.loop(), engine_.log(), std::bind_front(&Maintenance::check, this), [] {});
    unknown_keys_->follow_unknown_keys();
  }
  auto old_sweepers = std::exchange(sweepers_, {});
  for (const auto& [name, policy] : guards_) {
    if (!policy.receipts->has_table) continue;
    const std::pair database{policy.receipts->url, policy.receipts->folder};
    sweepers_.insert(old_sweepers.extract(database));
    auto& sweeper = sweepers_[database];
    if (!sweeper) sweeper = std::make_shared<Sweeper>(engine_.loop(), engine_.log(), databases_, name, policy.receipts);
  }
}

void Maintenance::check(const stores::Key& key) {
  const auto guard = guards_.find(std::string{core::guard_of(key.id)});
  if (guard != guards_.end() && runtime::is_checkable(*key.snapshot, engine_.loop().wall_time())) {
    engine_.unknown_keys().check_later(guard->second, key.id);
  }
}

}  // namespace onceguard::receipts
