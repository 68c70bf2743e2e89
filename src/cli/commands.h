#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/config_source.h"

// Each throws std::invalid_argument for a bad file or argument, and std::runtime_error if it cannot do its work.
namespace onceguard::cli {

// Runs the gateway until a signal ends it.
void serve(const ConfigSource& source);

void check(const ConfigSource& source);

// A request, as curl's flags give it.
struct SampleRequest {
  std::string method;
  std::vector<std::string> headers;
  std::optional<std::string> data;
  std::string target;
};

void explain(const ConfigSource& source, const SampleRequest& sample);

}  // namespace onceguard::cli
