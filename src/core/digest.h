#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>

// Digests are stored, so how they are made is a format: docs/formats.md.
namespace onceguard::core {

using Digest = std::array<char, 32>;

Digest sha256(std::string_view bytes);

struct Caller {
  std::string_view text;        // empty where everyone shares the key
  std::size_t alternative = 0;  // equal text from two alternatives is two callers
};

// `GUARD:HEXDIGEST`: all that a store or a log ever sees of a caller and a key.
std::string key_id(std::string_view guard, const Caller& caller, std::span<const std::string> parts);

std::string_view guard_of(std::string_view key_id);

bool is_key_id(std::string_view text);

Digest fingerprint_of(std::span<const std::string> parts);

}  // namespace onceguard::core
