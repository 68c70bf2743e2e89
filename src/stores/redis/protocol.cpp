#include "stores/redis/protocol.h"

#include <fmt/format.h>
#include <hiredis/hiredis.h>

#include <new>

#include "core/text.h"

namespace onceguard::stores::redis {
namespace {

const redisReplyObjectFunctions& default_functions() {
  static const redisReplyObjectFunctions defaults = [] {
    const std::unique_ptr<redisReader, void (*)(redisReader*)> reader{redisReaderCreate(), redisReaderFree};
    if (!reader) throw std::bad_alloc{};
    return *reader->fn;
  }();
  return defaults;
}

// hiredis allocates all the elements that an array announces, so a few bytes could ask for gigabytes.
redisReplyObjectFunctions with_bounded_arrays(redisReplyObjectFunctions functions) {
  // The length's type depends on the version of hiredis.
  functions.createArray = [](const redisReadTask* task, auto length) -> void* {
    constexpr int longest = 65'536;
    return length <= longest ? default_functions().createArray(task, length) : nullptr;
  };
  return functions;
}

}  // namespace

// hiredis's formatter goes through sprintf and a buffer of its own, which shows in a profile.
void append_command(std::string& out, std::span<const std::string_view> words) {
  const auto append_size = [&](char kind, std::size_t size) {
    const fmt::format_int digits{size};
    (out += kind).append(digits.data(), digits.size()).append("\r\n");
  };
  append_size('*', words.size());
  for (const std::string_view word : words) {
    append_size('$', word.size());
    out.append(word).append("\r\n");
  }
}

bool Reply::is_error() const { return reply_ != nullptr && reply_->type == REDIS_REPLY_ERROR; }

std::string_view Reply::text() const {
  if (reply_ == nullptr || reply_->str == nullptr) return {};
  return {reply_->str, reply_->len};
}

std::string_view Reply::error_code() const {
  std::string_view rest = is_error() ? text() : "";
  return core::take_until(rest, ' ');
}

Reply Reply::element(std::size_t index) const {
  if (reply_ == nullptr || index >= reply_->elements) return Reply{nullptr};
  return Reply{std::span{reply_->element, reply_->elements}[index]};
}

std::size_t Reply::size() const { return reply_ == nullptr ? 0 : reply_->elements; }

Reply Reply::field(std::string_view name) const {
  for (std::size_t i = 0; i < size(); i += 2) {
    if (element(i).text() == name) return element(i + 1);
  }
  return Reply{nullptr};
}

std::uint64_t Reply::integer() const {
  if (reply_ == nullptr || reply_->type != REDIS_REPLY_INTEGER) return core::parse_unsigned(text()).value_or(0);
  return reply_->integer < 0 ? 0 : static_cast<std::uint64_t>(reply_->integer);
}

ReplyReader::ReplyReader() : reader_{redisReaderCreate(), redisReaderFree} {
  if (!reader_) throw std::bad_alloc{};
  static redisReplyObjectFunctions functions = with_bounded_arrays(default_functions());
  reader_->fn = &functions;
}

void ReplyReader::feed(std::string_view bytes) { redisReaderFeed(reader_.get(), bytes.data(), bytes.size()); }

ReplyReader::Owned ReplyReader::next() {
  void* reply = nullptr;
  redisReaderGetReply(reader_.get(), &reply);
  return {static_cast<redisReply*>(reply), freeReplyObject};
}

bool ReplyReader::broken() const { return reader_->err != 0; }

}  // namespace onceguard::stores::redis
