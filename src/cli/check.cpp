#include <fmt/format.h>

#include "cli/commands.h"

namespace onceguard::cli {

void check(const ConfigSource& source) {
  const config::Settings settings = source.load();
  for (const std::string& warning : settings.warnings) fmt::print(stderr, "{}\n", warning);
  const std::size_t guards = settings.rules.guards.size();
  fmt::print("{} is valid, with {} {}\n", source.file, guards, guards == 1 ? "guard" : "guards");
}

}  // namespace onceguard::cli
