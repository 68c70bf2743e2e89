#pragma once

#include "core/receipt_databases.h"

namespace onceguard::library {

// The stored value that a receipt stands for. Null if it has no status, or a body that receipt_body() did not make.
core::SharedBytes value_from_receipt(const core::ReceiptRow& row);

}  // namespace onceguard::library
