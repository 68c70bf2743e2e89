#include "core/base64.h"

#include <openssl/evp.h>

#include <algorithm>

#include "core/text.h"

namespace onceguard::core {

std::optional<std::string> from_base64url(std::string_view text) {
  std::string digits{text.substr(0, text.find_last_not_of('=') + 1)};
  const auto is_base64url = [](char c) {
    return is_digit(c) || (lower(c) >= 'a' && lower(c) <= 'z') || c == '-' || c == '_';
  };
  if (digits.size() % 4 == 1 || !std::ranges::all_of(digits, is_base64url)) return std::nullopt;
  std::ranges::replace(digits, '-', '+');
  std::ranges::replace(digits, '_', '/');
  const std::size_t size = digits.size() * 3 / 4;
  digits.resize((digits.size() + 3) / 4 * 4, '=');
  std::string bytes(digits.size(), '\0');
  if (EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                      reinterpret_cast<const unsigned char*>(digits.data()), static_cast<int>(digits.size())) < 0) {
    return std::nullopt;
  }
  bytes.resize(size);
  return bytes;
}

std::optional<std::string> from_base64(std::string_view text) {
  std::string digits{text};
  std::erase_if(digits, [](char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; });
  std::ranges::replace(digits, '+', '-');
  std::ranges::replace(digits, '/', '_');
  return from_base64url(digits);
}

}  // namespace onceguard::core
