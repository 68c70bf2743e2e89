#pragma once

#include <functional>
#include <memory>
#include <stdexcept>
#include <stop_token>

#include "core/receipt_databases.h"

namespace onceguard::receipts {

// A check that leaves the doubt. Its message is for the log, and holds no password.
class CheckError : public std::runtime_error {
 public:
  CheckError(core::CheckResult why, const std::string& detail) : std::runtime_error{detail}, result{why} {}

  core::CheckResult result;
};

// One connection to where receipts are kept. It blocks, and is used by one thread.
class Source : core::NonMovable {
 public:
  virtual ~Source() = default;

  // Throws CheckError. After a `timeout` it can be asked again; after any other error it has to be replaced.
  virtual core::ReceiptAnswer ask(const core::ReceiptRequest& request) = 0;
};

// Opens a Source, or throws CheckError. A stop request ends that Source's wait for its server.
using Connector = std::function<std::unique_ptr<Source>(const std::stop_token&)>;

}  // namespace onceguard::receipts
