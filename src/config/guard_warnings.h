#pragma once

#include "config/setting.h"
#include "http/guard.h"

namespace onceguard::config {

// Warns of a guard's settings that are legal, and dangerous.
void warn_of_risks(const http::Guard& guard, Section& section, bool has_trusted_proxies);

}  // namespace onceguard::config
