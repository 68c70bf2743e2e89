#include "admin/routes.h"

#include <openssl/crypto.h>

#include "admin/metrics.h"
#include "http/problem.h"

namespace onceguard::admin {

extern const std::string_view page_text;

namespace {

http::Segments path_of(const http::Request& request) {
  return http::segments_of(http::split_target(request.target).path);
}

// Empty for an unknown path.
std::string_view methods_for(const http::Segments& path) {
  if (path.size() == 2 && path[0].text == "keys") return "GET, HEAD, PUT, DELETE";
  const bool known = path.empty() || (path.size() == 1 && (path[0].text == "keys" || path[0].text == "metrics" ||
                                                           path[0].text == "healthz" || path[0].text == "readyz"));
  return known ? "GET, HEAD" : "";
}

http::Reply with_header(http::Reply reply, std::string_view name, std::string_view value) {
  reply.headers.add(name, value);
  return reply;
}

http::Reply text_reply(unsigned status, std::string body, std::string_view type = "text/plain; charset=utf-8") {
  return with_header({.status = status, .body = std::move(body)}, "Content-Type", type);
}

}  // namespace

Routes::Routes(gateway::Server& server, net::EventLoop& loop, core::Log& log,
               std::function<std::size_t()> log_lines_dropped)
    : server_{server},
      log_lines_dropped_{std::move(log_lines_dropped)},
      token_{server.settings().admin.token},
      keys_{server.store().open_session(loop, log), log} {}

bool Routes::has_token(const http::Request& request) const {
  constexpr std::string_view scheme = "Bearer ";
  const std::string_view value = request.headers.find("Authorization").value_or("");
  if (token_.empty() || !core::starts_ignoring_case(value, scheme)) return false;
  // Digests, so that the time taken gives away neither the token nor its length.
  const core::Digest given = core::sha256(core::trim(value.substr(scheme.size())));
  return CRYPTO_memcmp(given.data(), core::sha256(token_).data(), given.size()) == 0;
}

std::optional<http::Reply> Routes::check_head(const http::Request& request) const {
  const http::Segments path = path_of(request);
  if (!path.empty() && path[0].text == "keys" && !has_token(request)) {
    const char* const detail =
        token_.empty() ? "No admin.token is set, so /keys is closed." : "Send admin.token as Authorization: Bearer.";
    return with_header(http::protocol_error(401, "unauthorized", detail), "WWW-Authenticate", "Bearer");
  }
  const std::string_view methods = methods_for(path);
  if (methods.empty())
    return http::protocol_error(404, "not_found", "The routes are /, /healthz, /readyz, /metrics, /keys and /keys/ID.");
  for (std::string_view rest = methods; !rest.empty();) {
    if (core::trim(core::take_until(rest, ',')) == request.method) return std::nullopt;
  }
  return with_header(http::protocol_error(405, "method_not_allowed", "Allow names this route's methods."), "Allow",
                     methods);
}

void Routes::serve(const http::Request& request, const Respond& respond) {
  const http::Segments path = path_of(request);
  if (path.empty()) {
    respond(with_header(text_reply(200, std::string{page_text}, "text/html; charset=utf-8"), "Content-Security-Policy",
                        "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:; "
                        "connect-src 'self'; frame-ancestors 'none'"));
  } else if (path[0].text == "keys") {
    serve_keys(request, path, respond);
  } else if (path[0].text == "metrics") {
    server_.report([this, respond](const gateway::Stats& stats) {
      respond(text_reply(200, metrics_text(stats, log_lines_dropped_()), "text/plain; version=0.0.4; charset=utf-8"));
    });
  } else {
    // An unavailable store affects every gateway, so it is no reason to take this one out of service.
    respond(path[0].text == "readyz" && server_.draining() ? text_reply(503, "draining\n") : text_reply(200, "ok\n"));
  }
}

void Routes::serve_keys(const http::Request& request, const http::Segments& path, const Respond& respond) {
  try {
    if (path.size() == 1) {
      keys_.list(http::split_target(request.target).query, respond);
    } else if (request.method == "DELETE") {
      keys_.release(path[1].text, respond);
    } else if (request.method == "PUT") {
      keys_.resolve(path[1].text, request.body, respond);
    } else {
      keys_.show(path[1].text, respond);
    }
  } catch (const core::BadValue& error) {
    respond(http::protocol_error(400, "bad_request", error.what()));
  }
}

}  // namespace onceguard::admin
