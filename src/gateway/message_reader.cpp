// Beast 1.81 asserts that a last chunk comes with its final line break, which a peer is free to send later.
#define BOOST_DISABLE_ASSERTS

#include "gateway/message_reader.h"

#include <algorithm>
#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/error.hpp>
#include <limits>
#include <utility>
#include <variant>

#include "core/units.h"
#include "gateway/reply_repair.h"

namespace onceguard::gateway {
namespace {

namespace beast = boost::beast;
using Error = beast::error_code;
using Field = beast::http::field;
using Text = beast::string_view;

// A chunk's size line, or the trailers, must fit this.
constexpr std::size_t longest_framing = 16 * core::kib;
constexpr std::size_t usual_head_size = 256;

template <bool IsRequest>
class Parser final : public beast::http::basic_parser<IsRequest> {
 public:
  explicit Parser(MessageHead& head) : head_{head} {
    this->body_limit(boost::none);
    this->header_limit(std::numeric_limits<std::uint32_t>::max());
  }

  std::string* body = nullptr;

 private:
  void on_request_impl(beast::http::verb /*verb*/, Text method, Text target, int version, Error& /*error*/) override {
    head_.method = method;
    head_.target = target;
    head_.http11 = version >= 11;
  }

  void on_response_impl(int status, Text reason, int version, Error& /*error*/) override {
    head_.status = static_cast<unsigned>(status);
    head_.reason = reason;
    head_.http11 = version >= 11;
  }

  void on_field_impl(Field field, Text name, Text value, Error& error) override {
    if (head_done_) return;  // a trailer
    if (field == Field::transfer_encoding && (!head_.http11 || !core::equal_ignoring_case(value, "chunked"))) {
      error = beast::http::error::bad_transfer_encoding;
    } else if (field == Field::upgrade) {
      head_.websocket = core::equal_ignoring_case(value, "websocket");
    } else if (field == Field::connection && !core::equal_ignoring_case(value, "keep-alive")) {
      may_name_headers_ = true;
      head_.headers.add(name, value);
    } else if (field == Field::unknown || !http::is_hop_by_hop(name)) {
      head_.headers.add(name, value);
    }
  }

  // Later versions of Beast have this as a pure virtual function.
  // NOLINTNEXTLINE(modernize-use-override)
  void on_trailer_field_impl(Field /*field*/, Text /*name*/, Text /*value*/, Error& /*error*/) {}

  void on_header_impl(Error& /*error*/) override {
    head_done_ = true;
    if (may_name_headers_) head_.headers = http::end_to_end(head_.headers);
    if (const auto length = this->content_length()) head_.length = *length;
    head_.chunked = this->chunked();
    head_.keep_alive = this->keep_alive();
    head_.websocket = head_.websocket && head_.http11 && this->upgrade();
  }

  std::size_t on_body_impl(Text piece, Error& /*error*/) override {
    body->append(piece);
    return piece.size();
  }

  std::size_t on_chunk_body_impl(std::uint64_t /*remain*/, Text piece, Error& error) override {
    return on_body_impl(piece, error);
  }

  void on_body_init_impl(const boost::optional<std::uint64_t>& /*length*/, Error& /*error*/) override {}
  void on_chunk_header_impl(std::uint64_t /*size*/, Text /*extensions*/, Error& /*error*/) override {}
  void on_finish_impl(Error& /*error*/) override {}

  MessageHead& head_;
  bool head_done_ = false;
  bool may_name_headers_ = false;
};

}  // namespace

struct MessageReader::Parsers {
  explicit Parsers(MessageHead& head) : current{std::in_place_index<0>, head} {}

  std::size_t put(std::string_view input, std::string* body, Error& error) {
    return std::visit(
        [&](auto& parser) {
          parser.body = body;
          parser.eager(body != nullptr);
          return parser.put(boost::asio::const_buffer{input.data(), input.size()}, error);
        },
        current);
  }

  [[nodiscard]] bool done() const {
    return std::visit([](const auto& parser) { return parser.is_done(); }, current);
  }

  std::variant<Parser<true>, Parser<false>> current;
};

MessageReader::MessageReader(Expect expect, std::size_t head_limit) : head_limit_{head_limit}, expect_{expect} {
  parsers_ = std::make_unique<Parsers>(head_);
  begin_next(expect);
}

MessageReader::~MessageReader() = default;

void MessageReader::begin_next(Expect expect) {
  expect_ = expect;
  state_ = State::head;
  searched_ = 0;
  std::exchange(head_, {});  // unlike assigning, this gives a large head's memory back
  if (expect == Expect::request) {
    parsers_->current.emplace<0>(head_);
  } else {
    parsers_->current.emplace<1>(head_).skip(expect == Expect::reply_to_head);
  }
}

// Beast gets whole heads only: its own limit counts each piece that it is given, not the head.
std::size_t MessageReader::read_head(std::string_view input) {
  std::size_t skipped = 0;
  while (input.substr(skipped).starts_with("\r\n")) skipped += 2;
  input.remove_prefix(skipped);
  if (input.empty() || input == "\r") return skipped;
  if (!http::is_token(input.substr(0, 1))) {
    fail("this is not HTTP");
    return skipped;
  }

  const std::size_t size = find_end_of_head(input.substr(0, head_limit_));
  if (size > 0) {
    parse_head(input.substr(0, size));
    if (failed() && expect_ != Expect::request) {
      begin_next(expect_);
      parse_head(repair_reply_head(input.substr(0, size)));
    }
  } else if (input.size() >= head_limit_) {
    state_ = State::head_too_large;
  }
  return skipped + size;
}

std::size_t MessageReader::find_end_of_head(std::string_view input) {
  for (std::size_t at = input.find('\n', searched_); at != std::string_view::npos; at = input.find('\n', at + 1)) {
    const std::string_view before = input.substr(0, at);
    if (before.ends_with("\n\r") || before.ends_with('\n')) return at + 1;
    // In a request a bare line feed ends the search too, so that Beast can refuse it now and not after a timeout.
    if (expect_ == Expect::request && !before.ends_with('\r')) return at + 1;
  }
  searched_ = input.size();
  return 0;
}

void MessageReader::parse_head(std::string_view text) {
  head_.headers.reserve(std::max(text.size(), usual_head_size));
  Error error;
  if (parsers_->put(text, nullptr, error) != text.size() || error) {
    fail(error == beast::http::error::need_more || !error ? "bad line ending" : error.message());
  } else {
    state_ = parsers_->done() ? State::complete : State::body;
  }
}

std::size_t MessageReader::read_body(std::string_view input, std::string& body) {
  if (state_ != State::body || input.empty()) return 0;
  Error error;
  const std::size_t used = parsers_->put(input, &body, error);
  if (error && error != beast::http::error::need_more) {
    fail(error.message());
  } else if (parsers_->done()) {
    state_ = State::complete;
  } else if (input.size() - used > longest_framing) {
    fail("a chunk's size line, or the trailers, are over 16KiB");
  }
  return used;
}

void MessageReader::end_of_input() {
  if (state_ == State::body && !head_.length && !head_.chunked) {
    state_ = State::complete;
  } else if (state_ < State::complete) {
    fail("the connection ended before the message did");
  }
}

void MessageReader::fail(std::string fault) {
  state_ = State::malformed;
  fault_ = std::move(fault);
}

}  // namespace onceguard::gateway
