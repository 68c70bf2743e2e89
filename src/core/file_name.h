#pragma once

#include <filesystem>
#include <string>

namespace onceguard::core {

// For a message. A setting that names a file may have been given that file's text, which can be a secret.
inline std::string shown_name(const std::filesystem::path& file) {
  constexpr std::size_t longest_name = 150;  // the shortest PEM key has more in base64
  const std::string& name = file.native();
  std::error_code ignored;
  const bool may_be_text = name.size() > longest_name || name.find_first_of("\r\n") != std::string::npos ||
                           name.find("-----BEGIN") != std::string::npos;
  return may_be_text && !exists(file, ignored) ? "its value, which has to be a file's name and not its text," : name;
}

}  // namespace onceguard::core
