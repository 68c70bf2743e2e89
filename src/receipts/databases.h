#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "core/receipt_databases.h"

namespace onceguard::receipts {

class Pool;

// One Pool for each URL, made when it is first asked. Guards and reloads that name the same URL share it.
// When a new URL comes, as after a change of password, the pools that are no longer used are closed.
// That one call of ask() waits for their idle threads to end.
class Databases final : public core::ReceiptDatabases {
 public:
  Databases();
  ~Databases() override;

  void ask(core::ReceiptRequest request, Handler handler) override;

 private:
  struct Entry {
    std::unique_ptr<Pool> pool;
    std::weak_ptr<const core::ReceiptPolicy> last_policy;
  };

  Pool& pool_for(const std::shared_ptr<const core::ReceiptPolicy>& policy);
  void close_unused_pools();

  std::mutex mutex_;
  std::map<std::pair<std::string, std::filesystem::path>, Entry> pools_;
};

}  // namespace onceguard::receipts
