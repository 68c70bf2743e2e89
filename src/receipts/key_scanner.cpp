#include "receipts/key_scanner.h"

#include <utility>

#include "core/digest.h"
#include "runtime/key_log.h"

namespace onceguard::receipts {
namespace {

using namespace std::chrono_literals;
using core::Verb;
using core::Verdict;

constexpr core::Duration scan_interval = 10s;  // from the start of one scan to that of the next, at least
constexpr core::Duration lock_lease = 5s;
constexpr core::Duration lock_poll = 2s;
// At most 12,500 keys a second, in steps that hold a Redis for about a millisecond.
constexpr std::size_t keys_in_a_step = 100;
constexpr core::Duration step_length = 8ms;

}  // namespace

KeyScanner::KeyScanner(runtime::Engine& engine, stores::Session& session, const std::string& guard,
                       core::ClaimPolicy policy)
    : engine_{engine},
      session_{session},
      prefix_{guard + ':'},
      policy_{std::move(policy)},
      // No guard's name has a '.', so this is not the id of any request's key.
      scan_lock_{.key = ".scan:" + guard, .mode = Mode::window, .lease = lock_lease, .ttl = scan_interval},
      timer_{engine.loop(), [this] { step(); }} {
  timer_.set_after(lock_poll);
}

void KeyScanner::send(core::Operation operation, core::StoreSession::AnswerHandler handler) {
  session_.send(std::move(operation), [weak = weak_from_this(), handler = std::move(handler)](core::Answer answer) {
    if (const auto self = weak.lock()) handler(std::move(answer));
  });
}

void KeyScanner::step() {
  const core::Instant now = engine_.loop().now();
  next_step_ = now + step_length;
  if (!has_lock_) {
    take_lock();
    return;
  }
  if (now >= renewed_ + lock_lease / 3) {
    renewed_ = now;
    scan_lock_.verb = Verb::renew;
    send(scan_lock_, [](const core::Answer& /*answer*/) {});  // two scans at once do no harm
  }
  if (!keys_.empty()) {
    inspect_some();
  } else if (cursor_) {
    read_page();
  } else {
    end_scan();
  }
}

void KeyScanner::take_lock() {
  scan_lock_.verb = Verb::claim;
  scan_lock_.owner = engine_.new_owner();
  renewed_ = engine_.loop().now();
  send(scan_lock_, [this](const core::Answer& answer) {
    has_lock_ = answer.verdict == Verdict::acquired;
    cursor_ = "";
    timer_.set_after(has_lock_ ? core::Duration{} : lock_poll);
  });
}

void KeyScanner::read_page() {
  session_.scan(prefix_, cursor_.value(), [this, weak = weak_from_this()](stores::Page page) {
    if (weak.expired()) return;
    if (!page.error.empty() && !page.bad_cursor) {
      if (session_.reachable()) runtime::warn(engine_.log(), "scan_failed", prefix_, page.error);
      timer_.set_after(lock_poll);  // and go on from the same place
      return;
    }
    keys_ = std::move(page.keys);
    std::erase_if(keys_, std::not_fn(core::is_key_id));  // others may keep their keys under the same prefix
    cursor_ = std::move(page.next);
    timer_.set(next_step_ - step_length / 2);
  });
}

void KeyScanner::inspect_some() {
  for (; awaited_ < keys_in_a_step && !keys_.empty(); keys_.pop_back()) {
    ++awaited_;
    send({.verb = Verb::inspect, .key = keys_.back()}, [this, key = keys_.back()](const core::Answer& answer) {
      if (answer.snapshot && runtime::is_checkable(*answer.snapshot, engine_.loop().wall_time())) {
        engine_.unknown_keys().check_later(policy_, key);
      }
      if (--awaited_ == 0) timer_.set(next_step_);
    });
  }
}

void KeyScanner::end_scan() {
  has_lock_ = false;
  scan_lock_.verb = Verb::complete;
  send(scan_lock_, [this](const core::Answer& /*answer*/) { timer_.set_after(lock_poll); });
}

}  // namespace onceguard::receipts
