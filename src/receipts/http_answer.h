#pragma once

#include <string_view>

#include "core/receipt_databases.h"

namespace onceguard::receipts {

// Reads the body of a 200 from an HTTP check. Throws CheckError for anything but a clear answer.
core::ReceiptAnswer parse_http_answer(std::string_view json, const core::ReceiptRequest& request);

}  // namespace onceguard::receipts
