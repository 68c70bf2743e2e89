#pragma once

#include <optional>
#include <string_view>
#include <variant>

#include "http/own_reply.h"
#include "runtime/claimant.h"

// Between HTTP replies and the runtime, in both directions.
namespace onceguard::http {

// What the work's reply means for a guard's key. `body` is empty if it was too large to hold.
runtime::Settlement settlement_for(const Guard& guard, unsigned status, const Headers& headers,
                                   std::optional<std::string_view> body, std::size_t inflate_limit = 16 * core::mib);

// What to answer when a claim is refused: the first reply again, or a problem.
std::variant<Reply, Problem> answer_to(const runtime::Refusal& refusal, const Guard& guard, const std::string& key);

}  // namespace onceguard::http
