#pragma once

#include <cstdint>
#include <string_view>

#include "http/body/canonical.h"

namespace onceguard::http {

class JsonVisitor {
 public:
  using Kind = CanonicalWriter::Kind;

  virtual ~JsonVisitor() = default;
  virtual void on_name(std::string_view name) = 0;
  // A string comes unescaped; a number, `true` and `false` as they were spelled.
  virtual void on_scalar(Kind kind, std::string_view text) = 0;
  virtual void on_open(Kind kind) = 0;
  virtual void on_close(Kind kind) = 0;
};

enum class Utf8 : std::uint8_t { required, not_required };

enum class JsonStatus : std::uint8_t { ok, malformed, too_deep, exponent_too_large };

// Reads one JSON value, at most 256 deep, with or without a byte-order mark.
JsonStatus visit_json(std::string_view text, Utf8 utf8, JsonVisitor& visitor);

}  // namespace onceguard::http
