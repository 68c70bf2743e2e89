#pragma once

#include <hiredis.h>

#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

// Reads the Redis stream `events` as a member of the group `bookers`. An entry's first field has the event's id.
class RedisStream {
 public:
  struct Entry {
    std::string id;  // of this delivery
    std::string event_id;
  };

  RedisStream(const std::string& host, int port, std::string consumer)
      : connection_{redisConnect(host.c_str(), port), redisFree}, consumer_{std::move(consumer)} {}

  // First those that nobody has acknowledged for a second, such as a dead consumer's.
  std::vector<Entry> read() {
    const Reply stale = command({"XAUTOCLAIM", "events", "bookers", consumer_, "1000", "0", "COUNT", "20"});
    if (stale->element[1]->elements > 0) return entries_of(*stale->element[1]);
    const Reply fresh =
        command({"XREADGROUP", "GROUP", "bookers", consumer_, "COUNT", "20", "BLOCK", "200", "STREAMS", "events", ">"});
    return fresh->elements > 0 ? entries_of(*fresh->element[0]->element[1]) : std::vector<Entry>{};
  }

  void acknowledge(const Entry& entry) { command({"XACK", "events", "bookers", entry.id}); }

  void set_aside(const Entry& entry, std::string_view why) {
    command({"XADD", "dead-events", "*", "event", entry.event_id, "why", std::string{why}});
    acknowledge(entry);
  }

 private:
  using Reply = std::unique_ptr<redisReply, void (*)(void*)>;

  Reply command(const std::vector<std::string>& words) {
    std::vector<const char*> texts;
    std::vector<std::size_t> sizes;
    for (const std::string& word : words) {
      texts.push_back(word.data());
      sizes.push_back(word.size());
    }
    void* const raw = redisCommandArgv(connection_.get(), static_cast<int>(words.size()), texts.data(), sizes.data());
    Reply reply{static_cast<redisReply*>(raw), freeReplyObject};
    if (!reply) throw std::runtime_error{static_cast<const char*>(connection_->errstr)};
    if (reply->type == REDIS_REPLY_ERROR) throw std::runtime_error{reply->str};
    return reply;
  }

  static std::vector<Entry> entries_of(const redisReply& list) {
    std::vector<Entry> entries;
    for (std::size_t i = 0; i < list.elements; ++i) {
      const redisReply& entry = *list.element[i];
      if (entry.elements == 0) continue;  // it was deleted from the stream
      const redisReply& event_id = *entry.element[1]->element[1];
      entries.push_back({entry.element[0]->str, {event_id.str, event_id.len}});
    }
    return entries;
  }

  std::unique_ptr<redisContext, void (*)(redisContext*)> connection_;
  std::string consumer_;
};
