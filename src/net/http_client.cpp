#include "net/http_client.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>

#include "core/text.h"
#include "core/units.h"

namespace onceguard::net {
namespace {

using Cause = HttpError::Cause;
using Parser = boost::beast::http::response_parser<boost::beast::http::string_body>;

constexpr std::uint32_t largest_head = 32 * core::kib;

// True once the reply is whole.
bool read_reply(Stream& stream, Parser& parser, const std::string& server, std::uint64_t body_limit) {
  boost::beast::error_code error;
  while (!error && !parser.is_done() && !stream.input().empty()) {
    stream.consume(parser.put(boost::asio::buffer(stream.input().data(), stream.input().size()), error));
  }
  if (error == boost::beast::http::error::need_more) error.clear();
  if (!error && !parser.is_done() && stream.ended()) {
    if (!parser.is_header_done()) throw HttpError{Cause::unreachable, server + " closed the connection"};
    parser.put_eof(error);
  }
  if (error == boost::beast::http::error::body_limit) {
    throw HttpError{Cause::bad_reply, fmt::format("{} sent a reply of over {} bytes", server, body_limit)};
  }
  if (error) throw HttpError{Cause::bad_reply, server + " sent a bad reply: " + error.message()};
  return parser.is_done();
}

}  // namespace

HttpUrl parse_http_url(std::string_view url) {
  const bool secure = core::starts_ignoring_case(url, "https://");
  if (!secure && !core::starts_ignoring_case(url, "http://"))
    throw core::BadValue{"is not a URL; write https://HOST/PATH"};
  url.remove_prefix(url.find("://") + 3);
  const std::string_view authority = url.substr(0, url.find_first_of("/?"));
  const std::string_view target = url.substr(authority.size());
  if (authority.find('@') != std::string_view::npos) {
    throw core::BadValue{"this URL takes no user or password; put a secret in the URL's query"};
  }
  if (std::ranges::any_of(url, [](char c) { return c <= ' ' || c > '~' || c == '#'; })) {
    throw core::BadValue{"the URL has a space, a '#' or a character that is not ASCII; percent-encode it"};
  }
  return {.address = core::parse_address(authority, secure ? 443 : 80),
          .tls = secure ? trust_system() : nullptr,
          .authority = std::string{authority},
          .target = (target.starts_with('/') ? "" : "/") + std::string{target}};
}

HttpClient::Reply HttpClient::send(const Request& request, const std::stop_token& stop) {
  loop_.run_ready();
  bool timed_out = false;
  core::Timer timer{loop_, [&] { timed_out = true; }};
  timer.set_after(request.timeout);
  const std::stop_callback wake{stop, [this] { loop_.post([] {}); }};
  const auto wait = [&] {
    if (timed_out || stop.stop_requested()) {
      throw HttpError{Cause::timeout,
                      fmt::format("{} did not answer in {} s", url_.authority, request.timeout.count())};
    }
    loop_.run_one();
  };

  Stream stream = dialer_.dial();
  stream.on_change([] {});
  while (!stream.connected() && !stream.failed()) wait();
  if (stream.failed()) throw HttpError{Cause::unreachable, url_.authority + ": " + stream.failure()};
  stream.output() += fmt::format("{} {} HTTP/1.1\r\nHost: {}\r\n{}Connection: close\r\n\r\n", request.method,
                                 url_.target, url_.authority, request.headers);
  stream.flush();

  Parser parser;
  parser.header_limit(largest_head);
  parser.body_limit(request.body_limit);
  while (!read_reply(stream, parser, url_.authority, request.body_limit)) wait();
  return {parser.get().result_int(), std::move(parser.get().body())};
}

}  // namespace onceguard::net
