#pragma once

#include <string>

#include "config/setting.h"

namespace onceguard::config {

// The file's one document. Throws ConfigError.
YAML::Node parse_yaml(std::string yaml, Diagnostics& diagnostics);

}  // namespace onceguard::config
