#include "receipts/key_scanner.h"

#include <utility>

#include "core/digest.h"
#include "receipts/heartbeat.h"
#include "runtime/key_log.h"

namespace onceguard::receipts {
namespace {

using namespace std::chrono_literals;
using core::Verb;
using core::Verdict;

// For what no heartbeat reports, such as a process that died before it had a slot.
constexpr core::Duration routine_scan_interval = 1h;
constexpr core::Duration poll_interval = 2s;
// At most 12,500 keys a second, in steps that hold a Redis for about a millisecond.
constexpr std::size_t keys_in_a_step = 100;
constexpr core::Duration step_length = 8ms;

}  // namespace

KeyScanner::KeyScanner(runtime::Engine& engine, stores::Session& session, std::string guard, core::ClaimPolicy policy)
    : engine_{engine},
      session_{session},
      guard_{std::move(guard)},
      policy_{std::move(policy)},
      heartbeat_{std::make_shared<Heartbeat>(engine, session, guard_, policy_)},
      timer_{engine.loop(), [this] { step(); }} {
  timer_.set(engine.loop().now());
}

// Other loops go on checking their queued keys at the old URL, so a corrected one needs a scan.
void KeyScanner::use(core::ClaimPolicy policy) {
  url_changed_ = url_changed_ || policy.receipts->url != policy_.receipts->url;
  policy_ = std::move(policy);
}

void KeyScanner::send(core::Operation operation, core::StoreSession::AnswerHandler handler) {
  session_.send(std::move(operation), [weak = weak_from_this(), handler = std::move(handler)](core::Answer answer) {
    if (const auto self = weak.lock()) handler(std::move(answer));
  });
}

void KeyScanner::step() {
  const core::Instant now = engine_.loop().now();
  next_step_ = now + step_length;
  if (!scanning_) {
    look_for_reasons();
    return;
  }
  if (now >= renewed_ + heartbeat_lease / 3) {
    renewed_ = now;
    for (core::Operation reason : reasons_) {
      reason.verb = Verb::renew;
      send(std::move(reason), [](const core::Answer& /*answer*/) {});  // two scans at once do no harm
    }
  }
  if (now < scan_begins_) {
    timer_.set(std::min(scan_begins_, renewed_ + heartbeat_lease / 3));
  } else if (!keys_.empty()) {
    inspect_some();
  } else if (cursor_) {
    read_page();
  } else {
    end_scan();
  }
}

void KeyScanner::look_for_reasons() {
  renewed_ = engine_.loop().now();
  awaited_ = 1 + heartbeat_slots;
  claim({.key = ".scan:" + guard_, .mode = Mode::window, .lease = heartbeat_lease, .ttl = routine_scan_interval});
  for (std::size_t slot = 0; slot < heartbeat_slots; ++slot) {
    core::Operation takeover = slot_claim(guard_, slot, policy_);
    takeover.retry_unknown = true;
    send({.verb = Verb::inspect, .key = takeover.key}, [this, takeover](const core::Answer& answer) {
      if (answer.snapshot && answer.snapshot->state == core::State::unknown) {
        claim(takeover);
      } else {
        on_reason_answered();
      }
    });
  }
}

void KeyScanner::claim(core::Operation reason) {
  reason.owner = engine_.new_owner();
  send(reason, [this, reason](const core::Answer& answer) {
    if (answer.verdict == Verdict::acquired) {
      reasons_.push_back(reason);
      // The dead process's keys become unknown only when their own leases lapse.
      if (reason.retry_unknown) scan_begins_ = engine_.loop().now() + policy_.lease;
    }
    on_reason_answered();
  });
}

void KeyScanner::on_reason_answered() {
  if (--awaited_ > 0) return;
  scanning_ = std::exchange(url_changed_, false) || !reasons_.empty();
  cursor_ = "";
  timer_.set_after(scanning_ ? core::Duration{} : poll_interval);
}

void KeyScanner::read_page() {
  session_.scan(guard_ + ':', cursor_.value(), [this, weak = weak_from_this()](stores::Page page) {
    if (weak.expired()) return;
    if (!page.error.empty() && !page.bad_cursor) {
      if (session_.reachable()) runtime::warn(engine_.log(), "scan_failed", guard_, page.error);
      timer_.set_after(poll_interval);  // and go on from the same place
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
  scanning_ = false;
  for (core::Operation& reason : std::exchange(reasons_, {})) {
    reason.verb = reason.mode == Mode::window ? Verb::complete : Verb::release;
    send(std::move(reason), [](const core::Answer& /*answer*/) {});  // if this fails, there is one more scan
  }
  timer_.set_after(poll_interval);
}

}  // namespace onceguard::receipts
