#include "admin/key_listing.h"

#include <algorithm>
#include <utility>

#include "admin/key_json.h"
#include "core/claim_policy.h"
#include "core/units.h"
#include "http/json_text.h"
#include "http/label.h"
#include "http/problem.h"

namespace onceguard::admin {
namespace {

constexpr std::size_t enough_keys = 100;
constexpr std::size_t most_steps = 32;
constexpr std::size_t most_looked_at = 4 * stores::scan_step;
constexpr char index_cursor_mark = 'u';

}  // namespace

KeyListing::KeyListing(stores::Session& session, KeyQuery query, Respond respond)
    : session_{session}, query_{std::move(query)}, respond_{std::move(respond)} {
  if (!query_.guard.empty() && !core::is_guard_name(query_.guard)) throw core::BadValue{"guard is not a guard's name."};
  const bool began_in_index = query_.cursor.starts_with(index_cursor_mark);
  scan_ = {.prefix = query_.guard.empty() ? "" : query_.guard + ':',
           .cursor = query_.cursor.substr(began_in_index ? 1 : 0),
           .unknown_only = began_in_index || (query_.condition.state == core::State::unknown && query_.cursor.empty() &&
                                              !query_.reads_all_keys)};
}

void KeyListing::step() {
  ++steps_;
  stores::read_keys(session_, scan_, [self = shared_from_this()](const stores::KeyPage& read) { self->on_page(read); });
}

void KeyListing::on_page(const stores::KeyPage& read) {
  const stores::Page& page = read.page;
  if (page.bad_cursor) {
    respond_(http::protocol_error(400, "bad_request", "cursor is not the next of an earlier page."));
    return;
  }
  if (!page.error.empty()) {
    // The index can be refused where a scan is not, as by an ACL that was written for version 0.1.
    const bool tries_all_keys = scan_.cursor.empty() && std::exchange(scan_.unknown_only, false);
    tries_all_keys ? step() : respond_(store_problem(page.error));
    return;
  }
  looked_at_ += page.keys.size();
  unreadable_ += read.unreadable;
  index_incomplete_ = index_incomplete_ || page.index_incomplete;
  for (const auto& [id, snapshot] : read.keys) {
    if (matches(*snapshot)) keys_.push_back(json_of(id, *snapshot));
    const bool has_encrypted_label = snapshot->label && snapshot->label->empty();
    if (has_encrypted_label && !query_.label.empty() && query_.condition.holds_for(*snapshot)) ++unreadable_;
  }
  if (page.next && keys_.size() < enough_keys && steps_ < most_steps && looked_at_ < most_looked_at) {
    scan_.cursor = *page.next;
    step();
  } else {
    respond(page.next);
  }
}

// A longer text is cut as the label's was, so that it is still found.
bool KeyListing::matches(const core::Snapshot& key) const {
  const std::string_view wanted = http::cut_text(query_.label, http::longest_label_text);
  const auto is_wanted = [&](const auto& part) {
    return part.value().is_string() && part.value().get_string() == wanted;
  };
  return query_.condition.holds_for(key) && (wanted.empty() || std::ranges::any_of(label_of(key), is_wanted));
}

void KeyListing::respond(const std::optional<std::string>& cursor) {
  boost::json::object page{{"keys", std::move(keys_)}, {"next", nullptr}};
  if (cursor) page["next"] = scan_.unknown_only ? index_cursor_mark + *cursor : *cursor;
  if (unreadable_ > 0) page["unreadable"] = unreadable_;
  if (index_incomplete_) page["incomplete"] = true;
  respond_(json_reply(page));
}

}  // namespace onceguard::admin
