#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "http/headers.h"

namespace onceguard::gateway {

// The head of a request or of a reply.
struct MessageHead {
  std::string method;
  std::string target;
  unsigned status = 0;
  std::string reason;
  http::Headers headers;  // end-to-end only
  std::optional<std::uint64_t> length;
  bool chunked = false;
  bool http11 = true;
  bool keep_alive = false;
  bool websocket = false;  // it asks for that upgrade, or grants it
};

// Parses the HTTP/1.x messages of one connection, and refuses any whose end two parsers could disagree on.
class MessageReader {
 public:
  enum class Expect : std::uint8_t { request, reply, reply_to_head };
  enum class State : std::uint8_t { head, body, complete, head_too_large, malformed };

  MessageReader(Expect expect, std::size_t head_limit);
  MessageReader(const MessageReader&) = delete;
  MessageReader& operator=(const MessageReader&) = delete;
  ~MessageReader();

  void begin_next(Expect expect);

  // Each returns how much of `input` it used, and must be given the rest again.
  std::size_t read_head(std::string_view input);
  std::size_t read_body(std::string_view input, std::string& body);
  // Completes a reply that ends with its connection. Any other message is cut short, and so malformed.
  void end_of_input();

  [[nodiscard]] State state() const { return state_; }
  [[nodiscard]] bool failed() const { return state_ > State::complete; }
  // Why it is malformed. It never quotes the message.
  [[nodiscard]] const std::string& fault() const { return fault_; }
  MessageHead& head() { return head_; }
  [[nodiscard]] const MessageHead& head() const { return head_; }

 private:
  struct Parsers;

  std::size_t find_end_of_head(std::string_view input);
  void parse_head(std::string_view text);
  void fail(std::string fault);

  std::unique_ptr<Parsers> parsers_;
  std::size_t head_limit_;
  Expect expect_ = Expect::request;
  State state_ = State::head;
  std::size_t searched_ = 0;
  MessageHead head_;
  std::string fault_;
};

}  // namespace onceguard::gateway
