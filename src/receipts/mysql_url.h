#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "core/address.h"

namespace onceguard::receipts {

struct MysqlUrl {
  core::Address address;
  std::string user;
  std::string password;
  std::string database;
  bool tls = false;
  std::string ca_file;  // empty for the system's authorities
};

// `mysql://USER:PASSWORD@HOST:PORT/DATABASE?tls=true&ca=FILE`. Throws core::BadValue, which never repeats the password.
MysqlUrl parse_mysql_url(std::string_view text, const std::filesystem::path& folder);

}  // namespace onceguard::receipts
