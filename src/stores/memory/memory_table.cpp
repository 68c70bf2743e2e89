#include "stores/memory/memory_table.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/text.h"
#include "core/units.h"

namespace onceguard::stores {
namespace {

constexpr std::size_t entry_overhead = 280;  // two container nodes, a bucket, and the allocator's share
constexpr std::size_t shared_bytes_overhead = 80;
constexpr std::size_t sweep_batch = 128;

// Replies may go this far past the limit: their work is done, so refusing them would not help.
constexpr std::size_t reply_allowance = 64 * core::mib;

std::size_t cost_of(const core::SharedBytes& bytes) { return bytes ? shared_bytes_overhead + bytes->capacity() : 0; }

std::size_t cost_of(const std::string& key, const core::Record& record) {
  return entry_overhead + key.size() + cost_of(record.label) + cost_of(record.reply);
}

}  // namespace

StoreClock steady_store_clock() {
  return [wall = std::chrono::system_clock::now(), start = std::chrono::steady_clock::now()] {
    return std::chrono::time_point_cast<core::Duration>(wall + (std::chrono::steady_clock::now() - start));
  };
}

core::Answer MemoryTable::apply(const core::Operation& operation) {
  const bool has_room = operation.verb != core::Verb::claim ||
                        make_room(entry_overhead + operation.key.size() + cost_of(operation.label));

  Shard& shard = shard_of(operation.key);
  const std::scoped_lock lock{shard.mutex};
  const auto entry = shard.entries.find(operation.key);
  const bool present = entry != shard.entries.end();
  core::Transition step = core::apply(present ? &entry->second.record : nullptr, operation, clock_(), shard.last_fence);

  if (step.change == core::Change::write) {
    if (!present && !has_room) return {.error = "the memory store is full; raise its ?max= or shorten ttl"};
    shard.last_fence = std::max(shard.last_fence, step.record.fence);
    write(shard, entry, operation.key, std::move(step.record));
  } else if (step.change == core::Change::erase) {
    erase(shard, entry);
  }
  if (const auto found = step.announce ? shard.watchers.find(operation.key) : shard.watchers.end();
      found != shard.watchers.end()) {
    for (const auto& [watcher, announce] : found->second) announce();
  }
  return std::move(step.answer);
}

bool MemoryTable::make_room(std::size_t bytes) {
  if (bytes_ + bytes > max_bytes_) sweep();
  return bytes_ + bytes <= max_bytes_;
}

void MemoryTable::write(Shard& shard, Entries::iterator entry, const std::string& key, core::Record record) {
  if (entry == shard.entries.end()) {
    entry = shard.entries.try_emplace(key).first;
  } else {
    bytes_ -= cost_of(key, entry->second.record);
    shard.index_for(entry->second.record).erase(entry->second.expiry);
  }
  if (bytes_ + cost_of(key, record) > max_bytes_ + reply_allowance) record.reply = nullptr;
  bytes_ += cost_of(key, record);
  ByExpiry& index = shard.index_for(record);
  entry->second.expiry = index.emplace_hint(index.end(), record.expires, &entry->first);
  entry->second.record = std::move(record);
}

void MemoryTable::erase(Shard& shard, Entries::iterator entry) {
  bytes_ -= cost_of(entry->first, entry->second.record);
  shard.index_for(entry->second.record).erase(entry->second.expiry);
  shard.entries.erase(entry);
}

bool MemoryTable::sweep() {
  const core::StoreTime now = clock_();
  bool more = false;
  for (Shard& shard : shards_) {
    const std::scoped_lock lock{shard.mutex};
    for (ByExpiry* const index : {&shard.done, &shard.not_done}) {
      const auto any_expired = [&] { return !index->empty() && index->begin()->first <= now; };
      for (std::size_t freed = 0; freed < sweep_batch && any_expired(); ++freed) {
        erase(shard, shard.entries.find(*index->begin()->second));
      }
      more = more || any_expired();
    }
  }
  return more;
}

Page MemoryTable::scan(const Scan& scan) { return scan.unknown_only ? scan_unknown(scan) : scan_all(scan); }

// A cursor is a shard, and the expiry that it has been read up to.
Page MemoryTable::scan_unknown(const Scan& scan) {
  std::string_view cursor = scan.cursor.empty() ? "0-0" : std::string_view{scan.cursor};
  const auto first = core::parse_unsigned(core::take_until(cursor, '-'));
  const auto first_expiry = core::parse_unsigned(cursor);
  if (!first || !first_expiry || *first >= shards_.size()) return {.bad_cursor = true};

  const core::StoreTime now = clock_();
  Page page;
  std::size_t looked_at = 0;
  for (std::size_t index = *first; index < shards_.size(); ++index) {
    Shard& shard = shards_.at(index);
    const std::scoped_lock lock{shard.mutex};
    core::StoreTime read_up_to{core::Duration{index == *first ? *first_expiry : 0}};
    for (auto entry = shard.not_done.upper_bound(read_up_to); entry != shard.not_done.end(); ++entry) {
      const auto& [expires, key] = *entry;
      if (++looked_at > scan.step && expires != read_up_to) {
        page.next = fmt::format("{}-{}", index, read_up_to.time_since_epoch().count());
        return page;
      }
      read_up_to = expires;
      const bool is_unknown = core::state_at(shard.entries.at(*key).record, now) == core::State::unknown;
      if (is_unknown && key->starts_with(scan.prefix)) page.keys.push_back(*key);
    }
  }
  return page;
}

// A cursor is a shard, its number of buckets, and a bucket. If that number has changed, the shard begins again.
Page MemoryTable::scan_all(const Scan& scan) {
  std::string_view cursor = scan.cursor.empty() ? "0-0-0" : std::string_view{scan.cursor};
  const auto first = core::parse_unsigned(core::take_until(cursor, '-'));
  const auto buckets = core::parse_unsigned(core::take_until(cursor, '-'));
  const auto first_bucket = core::parse_unsigned(cursor);
  if (!first || !buckets || !first_bucket || *first >= shards_.size()) return {.bad_cursor = true};

  Page page;
  std::size_t effort = 0;  // an entry counts as much as eight empty buckets
  for (std::size_t index = *first; index < shards_.size(); ++index) {
    Shard& shard = shards_.at(index);
    const std::scoped_lock lock{shard.mutex};
    const std::size_t count = shard.entries.bucket_count();
    for (std::size_t bucket = index == *first && count == *buckets ? *first_bucket : 0; bucket < count; ++bucket) {
      if (++effort > 8 * scan.step) {
        page.next = fmt::format("{}-{}-{}", index, count, bucket);
        return page;
      }
      for (auto entry = shard.entries.begin(bucket); entry != shard.entries.end(bucket); ++entry, effort += 8) {
        if (entry->first.starts_with(scan.prefix)) page.keys.push_back(entry->first);
      }
    }
  }
  return page;
}

void MemoryTable::watch(const std::string& key, const void* watcher, core::Task announce) {
  Shard& shard = shard_of(key);
  const std::scoped_lock lock{shard.mutex};
  shard.watchers[key][watcher] = std::move(announce);
}

void MemoryTable::unwatch(const std::string& key, const void* watcher) {
  Shard& shard = shard_of(key);
  const std::scoped_lock lock{shard.mutex};
  auto& watchers = shard.watchers[key];
  watchers.erase(watcher);
  if (watchers.empty()) shard.watchers.erase(key);
}

}  // namespace onceguard::stores
