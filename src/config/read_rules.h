#pragma once

#include <filesystem>

#include "config/setting.h"
#include "config/settings.h"

namespace onceguard::config {

// The settings at the top of a file that make up its rules. Relative paths start at `folder`.
http::Rules read_rules(Section& file, const std::filesystem::path& folder, const Limits& limits,
                       std::shared_ptr<jwks::Fetcher>& jwks);

}  // namespace onceguard::config
