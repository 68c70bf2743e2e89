#include "library/backend.h"

#include <fmt/format.h>

#include <array>
#include <csignal>
#include <future>

namespace onceguard::detail {
namespace {

constexpr core::Duration longest_farewell = std::chrono::seconds{2};

class ObserverLog final : public core::Log {
 public:
  explicit ObserverLog(Observer observer) : observer_{std::move(observer)} {}

  void write(const LogLine& line) override {
    try {
      if (observer_) observer_(line);
    } catch (...) {  // NOLINT(bugprone-empty-catch): a faulty observer must not stop a claim half way
    }
  }

 private:
  Observer observer_;
};

// Signals are the host's business. Threads that start while this lives inherit a mask that takes none.
class SignalsBlocked : core::Pinned {
 public:
  SignalsBlocked() {
    sigset_t all{};
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before_);
  }
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

}  // namespace

struct Backend::Parts {
  Parts(const stores::StoreUrl& url, Observer observer)
      : log{std::move(observer)},
        store{stores::make_store(url)},
        engine{loop, store->open_session(loop, log), log, runtime::random_owner()},
        shortcut{store->open_shortcut(loop)},
        nursery{engine},
        farewell{loop, [this] { stop_when_settled(); }} {}

  void stop_when_settled() {
    if (tasks + engine.settler().unfinished() == 0 || loop.now() >= give_up_at) {
      loop.stop();
    } else {
      farewell.set_after(std::chrono::milliseconds{5});
    }
  }

  // A key ends in a digest, so its last bytes spread well.
  std::atomic<std::size_t>& errands_near(std::string_view key) {
    return errands.at(core::from_big_endian(key.substr(key.size() - 4)) % errands.size());
  }

  ObserverLog log;
  library::Watchdog watchdog;
  std::unique_ptr<stores::Store> store;
  net::EventLoop loop;
  runtime::Engine engine;
  std::unique_ptr<stores::Shortcut> shortcut;  // null if the store has none
  library::Nursery nursery;
  const core::Owner first_owner = runtime::random_owner();
  std::atomic<std::uint64_t> owners = 0;
  std::size_t tasks = 0;  // begun and not over
  std::array<std::atomic<std::size_t>, 251> errands{};
  core::Instant give_up_at;
  core::Timer farewell;
};

Backend::Backend(const stores::StoreUrl& url, Observer observer)
    : parts_{std::make_shared<Parts>(url, std::move(observer))},
      watchdog_thread_{[parts = parts_] { parts->watchdog.run(); }} {
  try {
    loop_thread_ = std::thread{[parts = parts_] { parts->loop.run_logging_errors(parts->log); }};
  } catch (const std::system_error&) {
    parts_->watchdog.stop();
    watchdog_thread_.join();
    throw;
  }
}

Backend::~Backend() {
  parts_->watchdog.stop();
  parts_->loop.post([&parts = *parts_] {
    parts.give_up_at = parts.loop.now() + longest_farewell;
    parts.stop_when_settled();
  });
  const bool from_inside = on_own_thread();
  for (std::thread* thread : {&loop_thread_, &watchdog_thread_}) from_inside ? thread->detach() : thread->join();
}

bool Backend::on_own_thread() const {
  const std::thread::id self = std::this_thread::get_id();
  return self == loop_thread_.get_id() || self == watchdog_thread_.get_id();
}

core::Log& Backend::log() { return parts_->log; }
library::Watchdog& Backend::watchdog() { return parts_->watchdog; }
library::Nursery& Backend::nursery() { return parts_->nursery; }
core::Instant Backend::now() const { return parts_->loop.now(); }
core::Owner Backend::new_owner() { return runtime::nth_owner(parts_->first_owner, ++parts_->owners); }

std::optional<core::Answer> Backend::try_shortcut(const core::Operation& operation) {
  if (!parts_->shortcut || on_own_thread()) return std::nullopt;
  // In this order: a settlement that fails joins the retries before its errand is over.
  if (parts_->errands_near(operation.key) > 0 || parts_->engine.settler().retrying() > 0) return std::nullopt;
  return parts_->shortcut->apply(operation);
}

void Backend::tell_settler(std::function<void(runtime::Settler&)> news) {
  run([news = std::move(news)](runtime::Engine& engine, const core::Task& over) {
    news(engine.settler());
    over();
  });
}

void Backend::run_for_key(std::string_view key, Errand task, Done done) {
  run_counted(&parts_->errands_near(key), std::move(task), std::move(done));
}

void Backend::run_counted(std::atomic<std::size_t>* count, Errand task, Done done) {
  if (!done && on_own_thread()) done = [] {};
  std::future<void> over;
  if (!done) {
    // If the task fails, destroying its promise ends the wait too.
    auto promise = std::make_shared<std::promise<void>>();
    over = promise->get_future();
    done = [promise = std::move(promise)] { promise->set_value(); };
  }
  if (count != nullptr) ++*count;
  parts_->loop.post([&parts = *parts_, count, task = std::move(task), done = std::move(done)]() mutable {
    ++parts.tasks;
    task(parts.engine, [&parts, count, done = std::move(done)] {
      --parts.tasks;
      if (count != nullptr) --*count;
      done();
    });
  });
  if (over.valid()) over.wait();
}

}  // namespace onceguard::detail

namespace onceguard {

Store open_store(std::string_view url, detail::Observer observer) {
  const detail::SignalsBlocked blocked;
  try {
    return std::make_shared<detail::Backend>(stores::parse_store_url(url), std::move(observer));
  } catch (const core::BadValue& error) {
    throw std::invalid_argument{fmt::format("store: {}", error.what())};
  }
}

}  // namespace onceguard
