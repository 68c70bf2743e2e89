#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/digest.h"
#include "core/time.h"

namespace onceguard::http {

// Verifies the signatures of bearer tokens. The kind of key decides which algorithms count. Thread-safe.
class JwtVerifier {
 public:
  struct Key {
    std::string text;
    std::string_view family;  // how the names of its algorithms begin: HS, RS or ES
  };

  // Both throw core::BadValue, whose message never repeats a key.
  static std::shared_ptr<const JwtVerifier> from_secret(std::string secret);
  static std::shared_ptr<const JwtVerifier> from_pem(std::string_view pem);

  explicit JwtVerifier(std::vector<Key> keys) : keys_{std::move(keys)} {}

  // The token's payload, if one of the keys has signed it. Its times are not checked.
  [[nodiscard]] std::optional<std::string> verified_claims(std::string_view token) const;

 private:
  [[nodiscard]] std::optional<std::string> verify(std::string_view token) const;

  std::vector<Key> keys_;
  // cpp-jwt reads a public key anew for each token, which takes far longer than the rest of a request.
  mutable std::mutex mutex_;
  mutable std::map<core::Digest, std::string> verified_;
  mutable std::size_t verified_bytes_ = 0;
};

// What is wrong with a payload's `exp` or `nbf`, such as "has expired". Empty if nothing is.
std::string_view time_fault_of(std::string_view claims, core::WallTime now, core::Duration leeway);

}  // namespace onceguard::http
