// However a stream of messages is cut into reads, it is framed the same way.

#include <string>

#include "fuzz.h"
#include "gateway/message_reader.h"

namespace onceguard::fuzz {
namespace {

using gateway::MessageReader;
using State = MessageReader::State;

std::string transcript_of(std::string_view bytes, MessageReader::Expect expect, std::size_t read_size) {
  MessageReader reader{expect, 256};
  std::string transcript;
  std::string input;
  std::string body;
  for (std::size_t used = 0; !reader.failed() && (used > 0 || !bytes.empty());) {
    if (used == 0) {
      input += bytes.substr(0, read_size);
      bytes.remove_prefix(std::min(read_size, bytes.size()));
    }
    used = reader.state() == State::head ? reader.read_head(input) : reader.read_body(input, body);
    input.erase(0, used);
    if (reader.state() != State::complete) continue;
    const gateway::MessageHead& head = reader.head();
    require(!head.chunked || !head.length, "a message has one framing");
    require(http::Headers::parse(head.headers.lines()).has_value(), "its headers can be sent on");
    transcript += head.method + head.target + std::to_string(head.status) + head.headers.lines() + body + '\n';
    body.clear();
    reader.begin_next(expect);
  }
  return transcript;
}

}  // namespace

void check(std::string_view input) {
  for (const auto expect : {MessageReader::Expect::request, MessageReader::Expect::reply}) {
    const std::string whole = transcript_of(input, expect, input.size());
    for (const std::size_t read_size : {1U, 7U}) {
      require(transcript_of(input, expect, read_size) == whole, "the size of a read changes nothing");
    }
  }
}

}  // namespace onceguard::fuzz
