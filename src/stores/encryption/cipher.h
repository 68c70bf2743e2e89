#pragma once

#include <map>
#include <memory>
#include <string>

#include "core/bytes.h"
#include "stores/encryption/keyring.h"

struct evp_cipher_ctx_st;  // NOLINT(readability-identifier-naming): OpenSSL's EVP_CIPHER_CTX

namespace onceguard::stores {

// Encrypts and decrypts a record's fields with AES-256-GCM: docs/formats.md. For one thread at a time.
//
// It encrypts with a key that it derives from a random salt, and counts its nonces. So no nonce repeats under one key,
// however many processes there are, and a request pays for no derivation.
class Cipher : core::NonMovable {
 public:
  enum class Field : char { reply = 'r', label = 'l' };

  explicit Cipher(const Keyring& keyring) : keyring_{keyring} {}

  [[nodiscard]] bool has_keys();

  // With no keys, it returns a copy.
  core::SharedBytes encrypt(Field field, std::string_view key_id, std::string_view clear);

  // What was stored in clear is returned as it is. Null if no key decrypts it.
  core::SharedBytes decrypt(Field field, std::string_view key_id, core::SharedBytes stored);

 private:
  using Context = std::shared_ptr<evp_cipher_ctx_st>;

  const Keyring& keyring_;
  std::uint64_t version_ = 0;
  EncryptionKeys keys_;

  std::string salt_;
  Context encryptor_;
  std::uint32_t encrypted_ = 0;                             // with `salt_`
  std::map<std::string, Context, std::less<>> decryptors_;  // by salt
};

}  // namespace onceguard::stores
