#pragma once

#include <filesystem>
#include <string_view>

#include "receipts/source.h"

// Each takes a URL of its own kind, and throws core::BadValue, whose message never repeats a password.
// None uses the network until its Connector is called. A relative path starts at `folder`.
namespace onceguard::receipts {

Connector postgresql_connector(std::string_view url);
Connector mysql_connector(std::string_view url, const std::filesystem::path& folder);
Connector sqlite_connector(std::string_view url, const std::filesystem::path& folder);
Connector http_connector(std::string_view url);

}  // namespace onceguard::receipts
