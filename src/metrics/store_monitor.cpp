#include "metrics/store_monitor.h"

#include <utility>

#include "core/text.h"
#include "runtime/engine.h"

namespace onceguard::metrics {
namespace {

using namespace std::chrono_literals;

constexpr core::Duration probe_interval = 1s;
constexpr core::Duration probe_interval_while_connecting = 100ms;

// No guard's name has a '.'. It is longer than a request's key and label, so that a full memory store refuses it too.
std::string new_probe_key() {
  std::string key = ".probe:" + core::to_hex(core::view_of(runtime::random_bytes()));
  key.resize(2400, '.');
  return key;
}

}  // namespace

StoreMonitor::StoreMonitor(stores::Session& session, core::Loop& loop, core::Log& log)
    : session_{session},
      log_{log},
      probe_key_{new_probe_key()},
      probe_timer_{loop, [this] { probe(); }},
      scan_{session, loop, log, [this](const stores::Key& key) { ++counting_[std::string{core::guard_of(key.id)}]; },
            [this] { counted_ = std::exchange(counting_, {}); }} {
  probe();
  scan_.follow_unknown_keys();
}

// A real claim meets all that a request's would: a full disk, a replica, an ACL. Its lock ends by itself.
void StoreMonitor::probe() {
  refusal_.clear();
  for (std::string& key : session_.key_on_each_server(probe_key_)) {
    ++probes_awaited_;
    session_.send({.key = std::move(key), .owner = runtime::random_owner(), .mode = Mode::lock, .lease = 1ms},
                  [this](const core::Answer& answer) { on_probe_answer(answer); });
  }
}

void StoreMonitor::on_probe_answer(const core::Answer& answer) {
  if (answer.verdict == core::Verdict::error && !answer.overloaded) refusal_ = answer.error;
  if (--probes_awaited_ > 0) return;
  has_probed_ = true;
  takes_claims_ = refusal_.empty();
  probe_timer_.set_after(session_.reachable() ? probe_interval : probe_interval_while_connecting);
  // The session itself logs a store that cannot be reached.
  if (!session_.reachable() || std::exchange(logged_refusal_, !takes_claims_) == !takes_claims_) return;
  log_.write({.level = takes_claims_ ? Level::info : Level::error,
              .event = takes_claims_ ? "store_takes_claims" : "store_refuses_claims",
              .detail = refusal_});
}

}  // namespace onceguard::metrics
