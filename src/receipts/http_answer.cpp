#include "receipts/http_answer.h"

#include <boost/json/parse.hpp>

#include "core/text.h"
#include "receipts/source.h"

namespace onceguard::receipts {
namespace {

namespace json = boost::json;
using core::CheckResult;

CheckError unclear(std::string_view why) { return {CheckResult::failed, "the check's answer " + std::string{why}}; }

// Null is taken as absent, which is how many frameworks write a field that was not set.
const json::value* member(const json::object& object, std::string_view name) {
  const json::value* const value = object.if_contains(name);
  return value != nullptr && !value->is_null() ? value : nullptr;
}

std::string header_lines(const json::value& headers) {
  if (headers.is_string()) return std::string{headers.get_string()};
  if (!headers.is_object()) throw unclear("has headers that are not an object of names and values");
  std::string lines;
  for (const auto& [name, value] : headers.get_object()) {
    for (const json::value& item : value.is_array() ? value.get_array() : json::array(1, value)) {
      const std::string line = std::string{name} + ": " + std::string{item.is_string() ? item.get_string() : "\n"};
      if (line.find('\n') != std::string::npos) throw unclear("has a header that is not one line of text");
      lines += line + '\n';
    }
  }
  return lines;
}

}  // namespace

core::ReceiptAnswer parse_http_answer(std::string_view json, const core::ReceiptRequest& request) {
  boost::system::error_code error;
  const json::value answer = json::parse(core::without_byte_order_mark(json), error);
  const json::value* const done = answer.is_object() ? member(answer.get_object(), "done") : nullptr;
  if (done == nullptr || !done->is_bool()) throw unclear(R"(is not JSON with "done": true or "done": false)");
  if (!done->get_bool())
    return {.result = CheckResult::voided, .detail = "the service says that the work was not done"};

  const auto row = std::make_shared<core::ReceiptRow>(core::ReceiptRow{.receipt = request.receipt.text()});
  if (const json::value* const status = member(answer.get_object(), "status")) {
    if (!status->is_int64() || status->get_int64() < 0) throw unclear("has a status that is not a number");
    row->status = status->get_int64();
  }
  if (const json::value* const headers = member(answer.get_object(), "headers")) row->headers = header_lines(*headers);
  if (const json::value* const body = member(answer.get_object(), "body")) {
    if (!body->is_string()) throw unclear("has a body that is not a string; put a JSON reply in quotes");
    row->body = body->get_string();
  }
  if (row->body.size() > request.policy->reply_limit) row->status.reset();
  return {.result = CheckResult::found, .row = row};
}

}  // namespace onceguard::receipts
