#pragma once

#include <span>

#include "config/setting.h"
#include "http/guard.h"

namespace onceguard::config {

// Warns of a guard's settings that are legal, and dangerous.
void warn_of_risks(const http::Guard& guard, Section& section, bool has_trusted_proxies);

// For a request that has a replay key beside the one with its receipt.
void warn_of_shared_receipt(const http::Guard& guard, Section& section, std::span<const http::Guard> earlier);

}  // namespace onceguard::config
