#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "http/body/content_encoding.h"
#include "http/body/json.h"
#include "http/body/multipart.h"
#include "http/field_value.h"
#include "http/message.h"

namespace onceguard::http {

struct IgnoredFields {
  std::vector<JsonPath> json;
  std::vector<std::string> form;
  std::vector<std::string> query;
};

// A request's body as its parts read it: inflated, and parsed by its Content-Type. It refers to the request.
class Body {
 public:
  // `limit` is for the inflated size.
  Body(const Request& request, std::size_t limit);

  // The same body as version 0.1 reads it: never inflated, and as multipart only if it is strict form-data.
  static Body legacy(const Request& request);

  [[nodiscard]] bool too_large() const { return inflated_.status == Inflated::Status::too_large; }
  [[nodiscard]] bool differs_from_legacy() const { return is_inflated() || is_lenient_multipart_; }

  [[nodiscard]] std::string_view bytes() const { return is_inflated() ? inflated_.bytes : raw_; }

  // The `body` part. It is short, and equal for two requests only if their bodies mean the same.
  [[nodiscard]] std::string value(const IgnoredFields& ignored) const;

  [[nodiscard]] FieldValue find_form_field(std::string_view name) const;

 private:
  enum class Syntax : std::uint8_t { bytes, json, form, multipart };

  Body(const Request& request, Inflated inflated);

  void read_content_type(const Headers& headers);
  [[nodiscard]] bool is_inflated() const { return inflated_.status == Inflated::Status::ok; }
  [[nodiscard]] Multipart multipart() const { return {bytes(), subtype_, boundary_}; }

  std::string_view raw_;
  Inflated inflated_;
  Syntax syntax_ = Syntax::bytes;
  std::string subtype_;
  std::string boundary_;
  bool is_lenient_multipart_ = false;
};

// The `query` part.
std::string query_value(std::string_view query, const IgnoredFields& ignored);

}  // namespace onceguard::http
