#pragma once

#include <filesystem>
#include <span>

#include "config/setting.h"
#include "http/guard.h"

namespace onceguard::config {

// What a guard may rely on from the rest of its file.
struct FileContext {
  std::span<const http::Guard> earlier;
  std::filesystem::path folder;
  std::size_t reply_limit = 0;
  bool has_secret = false;
  bool has_jwt = false;
  bool has_trusted_proxies = false;
};

http::Guard read_guard(const Setting& map, const FileContext& file);

}  // namespace onceguard::config
