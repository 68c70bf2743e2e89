#include <fmt/format.h>

#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>

#include "core/text.h"
#include "net/dialer.h"
#include "receipts/drivers.h"
#include "receipts/http_answer.h"

namespace onceguard::receipts {
namespace {

using core::CheckResult;
using Parser = boost::beast::http::response_parser<boost::beast::http::string_body>;

constexpr std::uint32_t largest_head = 32 * core::kib;
constexpr std::size_t longest_json_escape = 6;

struct HttpUrl {
  core::Address address;
  net::TlsTrust tls;
  std::string authority;
  std::string target;  // it may hold a secret, so it is never logged
};

// Asks the service itself, on a new connection each time.
class HttpSource final : public Source {
 public:
  explicit HttpSource(HttpUrl url) : url_{std::move(url)}, dialer_{loop_, url_.address, url_.tls} {}

  core::ReceiptAnswer ask(const core::ReceiptRequest& request) override {
    loop_.run_ready();
    bool timed_out = false;
    core::Timer timer{loop_, [&] { timed_out = true; }};
    timer.set_after(core::check_timeout);
    net::Stream stream = dialer_.dial();
    stream.on_change([] {});
    const auto wait = [&] {
      if (timed_out) throw CheckError{CheckResult::timeout, url_.authority + " did not answer in 2 s"};
      loop_.run_one();
    };

    while (!stream.connected() && !stream.failed()) wait();
    if (stream.failed()) throw CheckError{CheckResult::unreachable, url_.authority + ": " + stream.failure()};
    stream.output() += fmt::format(
        "POST {} HTTP/1.1\r\nHost: {}\r\nOnceguard-Receipt: {}\r\nOnceguard-Key: {}\r\nContent-Length: 0\r\n"
        "Connection: close\r\n\r\n",
        url_.target, url_.authority, request.receipt.text(), request.key);
    stream.flush();

    Parser parser;
    parser.eager(true);
    parser.header_limit(largest_head);
    parser.body_limit(longest_json_escape * request.policy->reply_limit + largest_head);
    while (!read_reply(stream, parser)) wait();
    if (const unsigned status = parser.get().result_int(); status != 200) {
      throw CheckError{status == 401 || status == 403 ? CheckResult::denied : CheckResult::failed,
                       fmt::format("{} answered the check with {}, and not 200", url_.authority, status)};
    }
    return parse_http_answer(parser.get().body(), request);
  }

 private:
  // True once the reply is whole.
  bool read_reply(net::Stream& stream, Parser& parser) const {
    boost::beast::error_code error;
    while (!error && !parser.is_done() && !stream.input().empty()) {
      stream.consume(parser.put(boost::asio::buffer(stream.input().data(), stream.input().size()), error));
    }
    if (error == boost::beast::http::error::need_more) error.clear();
    if (!error && !parser.is_done() && stream.ended()) {
      if (!parser.is_header_done())
        throw CheckError{CheckResult::unreachable, url_.authority + " closed the connection"};
      parser.put_eof(error);
    }
    if (error) throw CheckError{CheckResult::failed, url_.authority + " sent a bad reply: " + error.message()};
    return parser.is_done();
  }

  HttpUrl url_;
  net::EventLoop loop_;
  net::Dialer dialer_;
};

}  // namespace

Connector http_connector(std::string_view url) {
  const bool secure = core::starts_ignoring_case(url, "https:");
  url.remove_prefix(url.find("://") + 3);
  const std::string_view authority = url.substr(0, url.find_first_of("/?"));
  const std::string_view target = url.substr(authority.size());
  if (authority.find('@') != std::string_view::npos) {
    throw core::BadValue{"an HTTP check takes no user or password; put a secret in the URL's query"};
  }
  if (std::ranges::any_of(url, [](char c) { return c <= ' ' || c > '~' || c == '#'; })) {
    throw core::BadValue{"the URL has a space, a '#' or a character that is not ASCII; percent-encode it"};
  }
  return [parsed = HttpUrl{.address = core::parse_address(authority, secure ? 443 : 80),
                           .tls = secure ? net::trust_system() : nullptr,
                           .authority = std::string{authority},
                           .target = (target.starts_with('/') ? "" : "/") + std::string{target}}](
             const std::stop_token& /*stop*/) { return std::make_unique<HttpSource>(parsed); };
}

}  // namespace onceguard::receipts
