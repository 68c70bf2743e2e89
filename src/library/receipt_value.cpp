#include "library/receipt_value.h"

#include "core/text.h"
#include "library/claim_handle.h"

namespace onceguard {

// In hex, because a text column takes neither a zero byte nor invalid UTF-8.
std::string detail::receipt_body_of(std::string_view encoded) {
  return std::string{value_format} + core::to_hex(encoded);
}

core::SharedBytes library::value_from_receipt(const core::ReceiptRow& row) {
  if (!row.status) return nullptr;
  auto value = std::make_shared<std::string>(detail::value_format);
  if (row.body.empty()) return value;
  if (!row.body.starts_with(detail::value_format) || row.body.size() % 2 != 0) return nullptr;
  for (std::size_t at = detail::value_format.size(); at < row.body.size(); at += 2) {
    const auto byte = core::parse_unsigned(std::string_view{row.body}.substr(at, 2), 16);
    if (!byte) return nullptr;
    *value += static_cast<char>(*byte);
  }
  return value;
}

}  // namespace onceguard
