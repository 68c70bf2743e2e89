#pragma once

#include <filesystem>

#include "config/setting.h"
#include "config/settings.h"

namespace onceguard::config {

// Sets the rules' verifier and leeway. Returns the fetcher of its keys, or null if they are fixed.
std::shared_ptr<jwks::Fetcher> read_jwt(const Setting& map, const std::filesystem::path& folder, http::Rules& rules);

}  // namespace onceguard::config
