#include "onceguard/admin.h"

#include <fmt/format.h>

#include <map>
#include <utility>

#include "core/digest.h"
#include "http/operator_reply.h"
#include "library/backend.h"
#include "library/guard_data.h"
#include "runtime/key_log.h"
#include "stores/key_reader.h"

namespace onceguard {
namespace {

// Runs `start` on the loop, and waits until that calls its argument with a result.
template <class Value, class Start>
Value await(detail::Backend& store, Start start) {
  if (store.on_own_thread())
    throw std::logic_error{"onceguard: StoreAdmin blocks, so the store's threads cannot use it"};
  const auto result = std::make_shared<std::optional<Value>>();
  store.run(
      [result, start = std::move(start)](core::Task over) {
        start([result, over = std::move(over)](Value value) {
          *result = std::move(value);
          over();
        });
      },
      {});
  if (!*result) throw std::runtime_error{"store: its thread failed"};
  return std::move(**result);
}

core::Answer ask(detail::Backend& store, const core::Operation& operation) {
  if (!core::is_key_id(operation.key)) {
    throw std::invalid_argument{"a key's id is a guard's name, a colon and 64 hex digits, as Guard::key_id() gives it"};
  }
  auto answer = await<core::Answer>(store, [&](auto give) { store.session().send(operation, std::move(give)); });
  if (answer.verdict == core::Verdict::error) throw std::runtime_error{"store: " + answer.error};
  return answer;
}

KeyInfo info_of(std::string_view id, const core::Snapshot& record) {
  return {.id = std::string{id},
          .guard = std::string{core::guard_of(id)},
          .mode = record.mode,
          .state = static_cast<KeyState>(record.state),
          .fence = record.fence,
          .began = record.began,
          .expires = record.expires,
          .label = std::string{core::view_of(record.label)}};
}

// Without `reply`, it releases the key. The store compares the owner and the state again, in the same step.
bool change(detail::Backend& store, const KeyInfo& seen, const core::SharedBytes& reply) {
  const auto record = ask(store, {.verb = core::Verb::inspect, .key = seen.id}).snapshot;
  if (!record || record->fence != seen.fence) return false;
  const core::Answer answer = ask(store, {.verb = reply ? core::Verb::resolve : core::Verb::evict,
                                          .key = seen.id,
                                          .owner = record->owner,
                                          .reply = reply,
                                          .expected_state = static_cast<core::State>(seen.state)});
  if (answer.verdict != core::Verdict::ok) return false;
  runtime::warn(store.log(), reply ? "key_resolved" : "key_released", seen.id, record->label,
                fmt::format("by StoreAdmin; its fence was {}", seen.fence));
  return true;
}

bool resolve_with(detail::Backend& store, const KeyInfo& seen, std::string reply) {
  if (seen.mode != Mode::replay || seen.state == KeyState::running) {
    throw std::invalid_argument{"only a replay key that is unknown or done takes a value"};
  }
  if (reply.size() > core::largest_reply) throw std::invalid_argument{"the value is over 256MiB"};
  return change(store, seen, std::make_shared<std::string>(std::move(reply)));
}

}  // namespace

StoreAdmin::StoreAdmin(Store store) : store_{library::checked(std::move(store))} {}

std::vector<KeyInfo> StoreAdmin::list(const KeyFilter& filter) const {
  std::ignore =
      ask(*store_, {.verb = core::Verb::inspect, .key = core::key_id("any", {}, {})});  // waits for a connection
  stores::Scan scan{.prefix = filter.guard.empty() ? "" : filter.guard + ':',
                    .unknown_only = filter.state == KeyState::unknown};
  std::map<std::string, KeyInfo> found;  // a scan may name a key twice
  for (bool has_more = true; has_more && found.size() < filter.limit;) {
    const auto read = await<stores::KeyPage>(
        *store_, [&](auto give) { stores::read_keys(store_->session(), scan, std::move(give)); });
    const bool failed = read.page.bad_cursor || !read.page.error.empty();
    // There may be no gateway to look for the keys of a process that died.
    if ((failed || read.page.index_incomplete) && scan.cursor.empty() && std::exchange(scan.unknown_only, false))
      continue;
    if (failed) throw std::runtime_error{"store: the keys cannot be listed. " + read.page.error};
    for (const auto& [id, record] : read.keys) {
      KeyInfo key = info_of(id, *record);
      if (filter.state.value_or(key.state) == key.state && found.size() < filter.limit) found[id] = std::move(key);
    }
    has_more = read.page.next.has_value();
    scan.cursor = read.page.next.value_or("");
  }
  std::vector<KeyInfo> keys;
  keys.reserve(found.size());
  for (auto& [id, key] : found) keys.push_back(std::move(key));
  return keys;
}

std::optional<KeyInfo> StoreAdmin::inspect(std::string_view id) const {
  const auto record = ask(*store_, {.verb = core::Verb::inspect, .key = std::string{id}}).snapshot;
  return record ? std::optional{info_of(id, *record)} : std::nullopt;
}

bool StoreAdmin::release(const KeyInfo& seen) const { return change(*store_, seen, nullptr); }

bool StoreAdmin::resolve_with_bytes(const KeyInfo& seen, std::string_view bytes) const {
  return resolve_with(*store_, seen, std::string{core::value_format}.append(bytes));
}

bool StoreAdmin::resolve(const KeyInfo& seen, const adapter::Reply& reply) const {
  http::Headers headers;
  for (const auto& [name, value] : reply.headers) http::add_operator_header(headers, name, value);
  return resolve_with(*store_, seen, http::encode_operator_reply(reply.status, headers, reply.body.value_or("")));
}

std::string StoreAdmin::metrics() const {
  return await<std::string>(*store_, [this](const auto& give) { give(store_->metrics_text()); });
}

}  // namespace onceguard
