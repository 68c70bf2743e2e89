#pragma once

#include <map>
#include <mutex>
#include <string>

#include "core/receipt_databases.h"

namespace onceguard::receipts {

class Pool;

// One Pool for each URL, made when it is first asked. Guards and reloads that name the same URL share it.
class Databases final : public core::ReceiptDatabases {
 public:
  Databases();
  ~Databases() override;

  void ask(core::ReceiptRequest request, Handler handler) override;

 private:
  Pool& pool_for(const core::ReceiptPolicy& policy);

  std::mutex mutex_;
  std::map<std::pair<std::string, std::filesystem::path>, std::unique_ptr<Pool>> pools_;
};

}  // namespace onceguard::receipts
