#include "http/requests.h"

namespace onceguard::http {

std::string repeated(std::string_view text, int times) {
  std::string all;
  for (int i = 0; i < times; ++i) all += text;
  return all;
}

Headers headers_of(const Texts& lines) {
  Headers headers;
  for (std::string_view line : lines) {
    const std::string_view name = core::take_until(line, ':');
    if (!name.empty()) headers.add(name, core::trim(line));
  }
  return headers;
}

Request post(std::string_view target, const Texts& headers, std::string_view body) {
  return {.method = "POST",
          .target = std::string{target},
          .headers = headers_of(headers),
          .body = std::string{body},
          .peer_ip = "192.0.2.1"};
}

Guard guard_on(std::string_view part, const Texts& ignored) {
  Guard guard{.name = "g",
              .match = {Pattern{"/orders/{id}/**", Pattern::Default::writes}},
              .policy = {.mode = Mode::replay},
              .caller = parse_part("none"),
              .key = {parse_part(part)},
              .fingerprint = {parse_part(part)}};
  for (const std::string_view text : ignored) {
    if (text.empty()) continue;
    const Alternative field = parse_part(text).alternatives.front();
    if (field.source == Source::json) guard.ignored.json.push_back(field.field_path);
    if (field.source == Source::form_field) guard.ignored.form.push_back(field.name);
    if (field.source == Source::query_field) guard.ignored.query.push_back(field.name);
  }
  return guard;
}

RequestKeys identity_of(const Guard& guard, const Request& request) {
  const Rules rules{.guards = {guard}};
  return identify(request, match_guards(rules, request));
}

std::string key_of(const Guard& guard, const Request& request) {
  const RequestKeys identity = identity_of(guard, request);
  return identity.problem ? std::string{to_string(identity.problem->outcome)} : identity.claims.at(0).key;
}

}  // namespace onceguard::http
