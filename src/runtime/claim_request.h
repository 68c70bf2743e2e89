#pragma once

#include <optional>
#include <string>

#include "core/bytes.h"
#include "core/claim_policy.h"
#include "core/digest.h"

namespace onceguard::runtime {

enum class KeyKind : std::uint8_t {
  current,
  legacy,            // the key that version 0.1 makes of the same request
  legacy_if_stored,  // the same, but claimed only if that version has stored it
};

// A key to claim, and the policy to claim it under.
struct ClaimRequest {
  core::ClaimPolicy policy;
  std::string key;
  core::Digest fingerprint{};
  std::optional<core::Digest> legacy_fingerprint;
  core::SharedBytes label;
  KeyKind kind = KeyKind::current;
  bool with_receipt = false;  // at most one claim of a request has one
};

}  // namespace onceguard::runtime
