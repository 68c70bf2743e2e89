#include "stores/encryption/keyring.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/base64.h"
#include "core/units.h"

namespace onceguard::stores {

EncryptionKey parse_encryption_key(std::string_view base64) {
  constexpr std::string_view advice = "use what `openssl rand -base64 32` prints";
  const auto bytes = core::from_base64(base64);
  if (!bytes) throw core::BadValue{fmt::format("a key is not base64; {}, and write several as a list", advice)};
  EncryptionKey key{};
  if (bytes->size() != key.size()) {
    throw core::BadValue{fmt::format("a key has {} bytes, and not 32; {}", bytes->size(), advice)};
  }
  std::ranges::copy(*bytes, key.begin());
  return key;
}

void Keyring::replace(EncryptionKeys keys) {
  const std::scoped_lock lock{mutex_};
  keys_ = std::move(keys);
  ++version_;
}

EncryptionKeys Keyring::keys() const {
  const std::scoped_lock lock{mutex_};
  return keys_;
}

}  // namespace onceguard::stores
