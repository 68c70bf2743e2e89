#include "http/body/json_events.h"

#include <boost/json/basic_parser_impl.hpp>
#include <limits>
#include <string>

#include "http/body/surrogates.h"

#include "core/text.h"

namespace onceguard::http {
namespace {

using Kind = JsonVisitor::Kind;
using Error = boost::system::error_code;
using Text = boost::json::string_view;

// Boost.JSON's handler. It builds no tree, and keeps each number's spelling.
class EventHandler {
 public:
  static constexpr std::size_t max_object_size = std::numeric_limits<std::size_t>::max();
  static constexpr std::size_t max_array_size = max_object_size;
  static constexpr std::size_t max_key_size = max_object_size;
  static constexpr std::size_t max_string_size = max_object_size;

  explicit EventHandler(JsonVisitor& visitor) : visitor_{visitor} {}

  static bool on_document_begin(Error& /*error*/) { return true; }
  static bool on_document_end(Error& /*error*/) { return true; }
  static bool on_comment_part(Text /*text*/, Error& /*error*/) { return true; }
  static bool on_comment(Text /*text*/, Error& /*error*/) { return true; }

  bool on_object_begin(Error& /*error*/) { return open(Kind::map); }
  bool on_array_begin(Error& /*error*/) { return open(Kind::list); }
  bool on_object_end(std::size_t /*size*/, Error& /*error*/) { return close(Kind::map); }
  bool on_array_end(std::size_t /*size*/, Error& /*error*/) { return close(Kind::list); }

  bool on_key_part(Text text, std::size_t /*size*/, Error& /*error*/) { return keep(text); }
  bool on_string_part(Text text, std::size_t /*size*/, Error& /*error*/) { return keep(text); }
  bool on_number_part(Text text, Error& /*error*/) { return keep(text); }

  bool on_key(Text text, std::size_t /*size*/, Error& /*error*/) {
    visitor_.on_name(whole(text));
    pieces_.clear();
    return true;
  }
  bool on_string(Text text, std::size_t /*size*/, Error& /*error*/) { return scalar(Kind::text, text); }
  bool on_int64(std::int64_t /*value*/, Text text, Error& /*error*/) { return scalar(Kind::number, text); }
  bool on_uint64(std::uint64_t /*value*/, Text text, Error& /*error*/) { return scalar(Kind::number, text); }
  bool on_double(double /*value*/, Text text, Error& /*error*/) { return scalar(Kind::number, text); }
  bool on_bool(bool value, Error& /*error*/) { return scalar(Kind::boolean, value ? "true" : "false"); }
  bool on_null(Error& /*error*/) { return scalar(Kind::null, ""); }

  bool met_huge_exponent = false;

 private:
  bool open(Kind kind) {
    visitor_.on_open(kind);
    return true;
  }

  bool close(Kind kind) {
    visitor_.on_close(kind);
    return true;
  }

  bool keep(std::string_view piece) {
    pieces_ += piece;
    return true;
  }

  std::string_view whole(std::string_view last) { return pieces_.empty() ? last : std::string_view{pieces_ += last}; }

  bool scalar(Kind kind, std::string_view last) {
    const std::string_view text = whole(last);
    met_huge_exponent = kind == Kind::number && has_huge_exponent(text);
    if (met_huge_exponent) return false;
    visitor_.on_scalar(kind, text);
    pieces_.clear();
    return true;
  }

  // Versions of Boost.JSON differ on these, and a digest must not depend on the version.
  static bool has_huge_exponent(std::string_view number) {
    constexpr std::size_t most_digits = 9;
    if (number.size() <= most_digits) return false;
    const std::size_t digits = number.find_first_of("123456789", number.find_first_of("eE"));
    return digits != std::string_view::npos && number.size() - digits > most_digits;
  }

  JsonVisitor& visitor_;
  std::string pieces_;
};

}  // namespace

JsonStatus visit_json(std::string_view text, Utf8 utf8, JsonVisitor& visitor) {
  text = core::without_byte_order_mark(text);
  if (text.empty()) return JsonStatus::malformed;
  const auto respelled = utf8 == Utf8::required ? std::nullopt : with_lone_surrogates_unescaped(text);
  if (respelled) text = *respelled;

  boost::json::parse_options options;
  options.max_depth = 256;
  options.allow_invalid_utf8 = utf8 == Utf8::not_required;
  boost::json::basic_parser<EventHandler> parser{options, visitor};
  Error error;
  if (parser.write_some(false, text.data(), text.size(), error) == text.size() && !error) return JsonStatus::ok;
  if (error == boost::json::error::too_deep) return JsonStatus::too_deep;
  const bool huge_exponent = error == boost::json::error::exponent_overflow || parser.handler().met_huge_exponent;
  return huge_exponent ? JsonStatus::exponent_too_large : JsonStatus::malformed;
}

}  // namespace onceguard::http
