#pragma once

#include <string>

#include "gateway/stats.h"

namespace onceguard::admin {

// In Prometheus's text format.
std::string metrics_text(const gateway::Stats& stats, std::size_t log_lines_dropped);

}  // namespace onceguard::admin
