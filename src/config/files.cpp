#include "config/files.h"

#include <fmt/format.h>

#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include "core/file_name.h"
#include "core/units.h"

namespace onceguard::config {

std::string read_file(const std::filesystem::path& file) {
  std::string text(core::mib + 1, '\0');
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> stream{std::fopen(file.c_str(), "rb"), std::fclose};
  if (stream) text.resize(std::fread(text.data(), 1, text.size(), stream.get()));
  if (!stream || std::ferror(stream.get()) != 0) {
    const std::string cause = std::generic_category().message(errno);
    throw core::BadValue{fmt::format("{}: cannot be read: {}", core::shown_name(file), cause)};
  }
  if (text.size() > core::mib) {
    throw core::BadValue{fmt::format("{}: is over 1MiB, the limit for a configuration file", file.string())};
  }
  text.shrink_to_fit();
  return text;
}

}  // namespace onceguard::config
