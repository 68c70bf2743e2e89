#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <string_view>
#include <vector>

#include "core/non_movable.h"

namespace onceguard::stores {

using EncryptionKey = std::array<unsigned char, 32>;
// The first encrypts, and each decrypts.
using EncryptionKeys = std::vector<EncryptionKey>;

// Throws core::BadValue, whose message never repeats the text.
EncryptionKey parse_encryption_key(std::string_view base64);

// A process's keys, which a reload can replace. Thread-safe.
class Keyring : core::NonMovable {
 public:
  explicit Keyring(EncryptionKeys keys) : keys_{std::move(keys)} {}

  void replace(EncryptionKeys keys);
  [[nodiscard]] EncryptionKeys keys() const;
  // Changes after the keys have.
  [[nodiscard]] std::uint64_t version() const { return version_; }

 private:
  mutable std::mutex mutex_;
  EncryptionKeys keys_;
  std::atomic<std::uint64_t> version_ = 1;
};

}  // namespace onceguard::stores
