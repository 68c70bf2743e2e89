#include "admin/key_listing.h"

#include <algorithm>
#include <boost/json/value.hpp>

#include "admin/key_json.h"
#include "core/claim_policy.h"
#include "core/units.h"
#include "http/problem.h"

namespace onceguard::admin {
namespace {

constexpr std::size_t enough_keys = 100;
constexpr std::size_t most_steps = 32;
constexpr std::size_t most_looked_at = 4 * stores::scan_step;

}  // namespace

KeyListing::KeyListing(stores::Session& session, std::string_view query, Respond respond)
    : session_{session}, respond_{std::move(respond)} {
  while (!query.empty()) {
    std::string_view field = core::take_until(query, '&');
    const std::string_view name = core::take_until(field, '=');
    const std::string value = core::percent_decode(field, true).text;
    if (name == "guard") {
      if (!value.empty() && !core::is_guard_name(value)) throw core::BadValue{"guard is not a guard's name."};
      prefix_ = value.empty() ? "" : value + ':';
    } else if (name == "state") {
      state_ = core::lower(value);
      if (!state_.empty() && state_ != "running" && state_ != "done" && state_ != "unknown") {
        throw core::BadValue{"state must be running, done or unknown."};
      }
    } else if (name == "cursor") {
      cursor_ = value;
    } else if (!name.empty()) {
      throw core::BadValue{"The only parameters are guard, state and cursor."};
    }
  }
}

void KeyListing::step() {
  ++steps_;
  session_.scan(prefix_, *cursor_, [self = shared_from_this()](stores::Page page) { self->on_page(std::move(page)); });
}

void KeyListing::on_page(stores::Page page) {
  if (page.bad_cursor) {
    respond_(http::protocol_error(400, "bad_request", "cursor is not the next of an earlier page."));
    return;
  }
  if (!page.error.empty()) {
    respond_(store_problem(page.error));
    return;
  }
  std::erase_if(page.keys, std::not_fn(core::is_key_id));  // others may keep their keys under the same prefix
  cursor_ = std::move(page.next);
  looked_at_ += page.keys.size();
  awaited_ = page.keys.size();
  for (const std::string& id : page.keys) {
    session_.send({.verb = core::Verb::inspect, .key = id},
                  [self = shared_from_this(), id](const core::Answer& answer) { self->on_key(id, answer); });
  }
  if (awaited_ == 0) finish_step();
}

void KeyListing::on_key(const std::string& id, const core::Answer& answer) {
  if (answer.verdict == core::Verdict::error) ++unreadable_;
  if (answer.snapshot && (state_.empty() || state_ == name_of(answer.snapshot->state)))
    keys_.push_back(json_of(id, *answer.snapshot));
  if (--awaited_ == 0) finish_step();
}

void KeyListing::finish_step() {
  if (unreadable_ > 0 && !session_.reachable()) {
    respond_(store_problem("The store became unavailable during the scan."));
  } else if (cursor_ && keys_.size() < enough_keys && steps_ < most_steps && looked_at_ < most_looked_at) {
    step();
  } else {
    boost::json::object page{{"keys", std::move(keys_)}, {"next", nullptr}};
    if (cursor_) page["next"] = *cursor_;
    if (unreadable_ > 0) page["unreadable"] = unreadable_;
    respond_(json_reply(page));
  }
}

}  // namespace onceguard::admin
