#pragma once

#include "sim/process.h"
#include "sim/random.h"

namespace onceguard::sim {

inline constexpr core::Duration longest_lease = std::chrono::milliseconds{600};

// It applies to each request that has a header of its name, and takes that as the key.
http::Guard guard_named(const std::string& name, const core::ClaimPolicy& policy);

// One seed's guards, and requests that meet on their keys.
class Workload {
 public:
  explicit Workload(Random& random);

  // Some copies of one request. Keys change as time passes, so that some are always new.
  std::vector<Request> burst(core::Duration elapsed);

 private:
  Request request_with(http::Headers headers);

  Random& random_;
  std::shared_ptr<http::Rules> rules_ = std::make_shared<http::Rules>();
  int replies_ = 0;
};

}  // namespace onceguard::sim
