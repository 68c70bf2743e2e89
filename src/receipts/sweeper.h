#pragma once

#include <memory>
#include <string>

#include "core/log.h"
#include "core/loop.h"
#include "core/receipt_databases.h"

namespace onceguard::receipts {

// Deletes one database's expired receipts: at once, and then every ten seconds, until it is destroyed.
class Sweeper : public std::enable_shared_from_this<Sweeper> {
 public:
  Sweeper(core::Loop& loop, core::Log& log, core::ReceiptDatabases& databases, std::string guard,
          std::shared_ptr<const core::ReceiptPolicy> policy);

 private:
  void sweep();
  void on_answer(const core::ReceiptAnswer& answer);

  core::Loop& loop_;
  core::Log& log_;
  core::ReceiptDatabases& databases_;
  std::string guard_;
  std::shared_ptr<const core::ReceiptPolicy> policy_;
  core::Timer timer_;
};

}  // namespace onceguard::receipts
