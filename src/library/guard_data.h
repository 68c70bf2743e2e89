#pragma once

#include "core/claim_policy.h"
#include "onceguard/guard.h"

namespace onceguard::detail {

struct GuardData {
  Store store;
  GuardSettings settings;
  core::ClaimPolicy policy;
};

}  // namespace onceguard::detail

namespace onceguard::library {

// Both throw std::invalid_argument, which names the setting. The policy has no `receipts` yet, as what those hold
// depends on the front.
core::ClaimPolicy policy_of(const GuardSettings& settings);
Store checked(Store store);

}  // namespace onceguard::library
