#pragma once

#include <filesystem>

#include "config/setting.h"
#include "http/guard.h"

namespace onceguard::config {

// The settings at the top of a file that make up its rules. Relative paths start at `folder`.
http::Rules read_rules(Section& file, const std::filesystem::path& folder, std::size_t reply_limit);

}  // namespace onceguard::config
