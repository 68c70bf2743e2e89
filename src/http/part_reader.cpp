#include "http/part_reader.h"

#include <fmt/format.h>

#include "http/body/form.h"
#include "http/idempotency_key.h"

namespace onceguard::http {
namespace {

using Status = PartValue::Status;

PartValue invalid(const Alternative& alternative, std::string_view cause) {
  return {.status = Status::invalid, .text = fmt::format("{} {}.", alternative.spelled, cause)};
}

PartValue value_of(const Alternative& alternative, Found found) {
  if (found.conflicts) return invalid(alternative, "occurs more than once, with different values");
  if (found.text.empty()) return {.status = Status::missing};
  return {.text = std::move(found.text)};
}

}  // namespace

PartValue PartReader::read(const Part& part) const {
  for (std::size_t i = 0; i < part.alternatives.size(); ++i) {
    PartValue value = read(part.alternatives[i]);
    value.alternative = i;
    if (value.status != Status::missing) return value;
  }
  return {.status = Status::missing,
          .text = fmt::format("{} is missing or empty{}{}.", part.spelled,
                              part.uses(Source::json) ? ", or the body is not JSON" : "",
                              part.uses(Source::jwt) ? ", or the bearer token is not valid" : "")};
}

PartValue PartReader::read(const Alternative& alternative) const {
  switch (alternative.source) {
    case Source::none: break;
    case Source::method: return {.text = core::upper(request_.method)};
    case Source::path: return {.text = path_value()};
    case Source::query: return {.text = query_value(split_target(request_.target).query, match_.guard->ignored)};
    case Source::body: return {.text = body_value(request_, match_.guard->ignored)};
    case Source::client_ip: return {.text = client_ip(request_, rules_.trusted_proxies)};
    case Source::header: return read_header(alternative);
    case Source::cookie: return value_of(alternative, find_cookie(alternative.name));
    case Source::query_field:
      return value_of(alternative, find_in_form(split_target(request_.target).query, alternative.name));
    case Source::form_field: return value_of(alternative, find_form_field(request_, alternative.name));
    case Source::parameter: return value_of(alternative, find_parameter(alternative.name));
    case Source::json: return value_of(alternative, find_in_json(request_.body, alternative.json_path));
    case Source::jwt: return read_claim(alternative);
  }
  return {};
}

PartValue PartReader::read_header(const Alternative& alternative) const {
  const bool is_idempotency_key = core::equal_ignoring_case(alternative.name, "Idempotency-Key");
  Found found;
  for (const Header& header : request_.headers) {
    if (!header.is(alternative.name)) continue;
    if (!is_idempotency_key) {
      found.add(header.value);
      continue;
    }
    const IdempotencyKey key = read_idempotency_key(header.value);
    if (!key.fault.empty()) return invalid(alternative, key.fault);
    found.add(key.text);
  }
  return value_of(alternative, std::move(found));
}

PartValue PartReader::read_claim(const Alternative& alternative) const {
  constexpr std::string_view scheme = "Bearer ";
  Found token;
  for (const Header& header : request_.headers) {
    if (header.is("Authorization") && core::starts_ignoring_case(header.value, scheme)) {
      token.add(core::trim(header.value.substr(scheme.size())));
    }
  }
  if (!token.occurs || token.conflicts) return value_of(alternative, std::move(token));
  return value_of(alternative, rules_.jwt->find_claim(token.text, alternative.name, now_));
}

Found PartReader::find_cookie(std::string_view name) const {
  Found found;
  for (const Header& header : request_.headers) {
    for (std::string_view rest = header.is("Cookie") ? header.value : ""; !rest.empty();) {
      std::string_view value = core::take_until(rest, ';');
      if (core::trim(core::take_until(value, '=')) != name) continue;
      value = core::trim(value);
      const bool quoted = value.size() >= 2 && value.starts_with('"') && value.ends_with('"');
      found.add(quoted ? value.substr(1, value.size() - 2) : value);
    }
  }
  return found;
}

Found PartReader::find_parameter(std::string_view name) const {
  Found found;
  if (const auto position = match_.pattern->position_of(name)) found.add(path_[*position]);
  return found;
}

std::string PartReader::path_value() const {
  std::string value;
  for (std::size_t i = 0; i < path_.size(); ++i) {
    value += '/';
    const bool any_case = match_.pattern->is_literal(i);
    for (const char c : path_[i]) {
      // An encoded slash stays within its segment.
      if (c == '/' || c == '%') {
        value += c == '/' ? "%2F" : "%25";
      } else {
        value += any_case ? core::lower(c) : c;
      }
    }
  }
  return value.empty() ? "/" : value;
}

}  // namespace onceguard::http
