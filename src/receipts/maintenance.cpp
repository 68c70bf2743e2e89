#include "receipts/maintenance.h"

#include <utility>

#include "receipts/key_scanner.h"
#include "receipts/sweeper.h"

namespace onceguard::receipts {

void Maintenance::use(Guards guards) {
  guards_ = std::move(guards);
  auto old_scanners = std::exchange(scanners_, {});
  auto old_sweepers = std::exchange(sweepers_, {});
  for (const auto& [name, policy] : guards_) {
    scanners_.insert(old_scanners.extract(name));
    auto& scanner = scanners_[name];
    if (!scanner) scanner = std::make_shared<KeyScanner>(engine_, session_, name, policy);
    scanner->use(policy);

    if (!policy.receipts->has_table) continue;
    const std::pair database{policy.receipts->url, policy.receipts->folder};
    sweepers_.insert(old_sweepers.extract(database));
    auto& sweeper = sweepers_[database];
    if (!sweeper) sweeper = std::make_shared<Sweeper>(engine_.loop(), engine_.log(), databases_, name, policy.receipts);
  }
}

}  // namespace onceguard::receipts
