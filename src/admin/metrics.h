#pragma once

#include <string>

#include "admin/store_monitor.h"
#include "gateway/stats.h"

namespace onceguard::admin {

// In Prometheus's text format.
std::string metrics_text(const gateway::Stats& stats, const StoreMonitor& store, std::size_t log_lines_dropped);

}  // namespace onceguard::admin
