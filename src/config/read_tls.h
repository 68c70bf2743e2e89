#pragma once

#include <filesystem>
#include <vector>

#include "config/setting.h"
#include "config/settings.h"

namespace onceguard::config {

// The `tls` map of a listener. Null if `section` has none.
net::TlsConfig read_listener_tls(Section& section, const std::filesystem::path& folder);

// Gives the https:// upstreams their `upstream_ca`, `upstream_certificate` and `upstream_key`.
void read_upstream_tls(Section& file, const std::filesystem::path& folder, std::vector<Upstream>& upstreams);

}  // namespace onceguard::config
