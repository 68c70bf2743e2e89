#include "stores/blocking/writer_session.h"

#include <utility>

namespace onceguard::stores::blocking {
namespace {

// The writer answers sooner than this, unless the database hangs.
constexpr core::Duration answer_timeout = JobQueue::timeout + busy_timeout + std::chrono::seconds{1};
constexpr core::Duration probe_interval = std::chrono::seconds{5};
constexpr core::Duration first_probe_interval = std::chrono::milliseconds{200};

}  // namespace

// Carries calls from the writer's thread to a session that may be gone.
class WriterSession::Channel : public std::enable_shared_from_this<Channel> {
 public:
  using Call = std::function<void(WriterSession&)>;

  explicit Channel(WriterSession& session) : session_{&session} {}

  void close() {
    const std::scoped_lock lock{mutex_};
    session_ = nullptr;
    calls_.clear();
  }

  void post(Call call) {
    const std::scoped_lock lock{mutex_};
    if (session_ == nullptr) return;
    calls_.push_back(std::move(call));
    if (calls_.size() == 1) session_->loop_.post([self = shared_from_this()] { self->run_calls(); });
  }

  // On the session's loop. Returns whether the session still exists.
  bool run_calls() {
    std::unique_lock lock{mutex_};
    std::vector<Call> calls = std::exchange(calls_, {});
    lock.unlock();
    for (Call& call : calls) {
      if (session_ != nullptr) std::exchange(call, nullptr)(*session_);
    }
    return session_ != nullptr;
  }

 private:
  std::mutex mutex_;
  WriterSession* session_;
  std::vector<Call> calls_;
};

WriterSession::WriterSession(Writer& writer, core::Loop& loop, core::Log& log)
    : writer_{writer},
      loop_{loop},
      log_{log},
      channel_{std::make_shared<Channel>(*this)},
      timeout_{loop, std::bind_front(&WriterSession::time_out, this)},
      probe_{loop, std::bind_front(&WriterSession::probe, this)} {
  if (!writer_.healthy()) probe_.set_after(first_probe_interval);
}

WriterSession::~WriterSession() {
  channel_->close();
  for (const auto& [key, wake] : watches_) writer_.unwatch(key, this);
}

std::uint64_t WriterSession::remember(AnswerHandler on_answer, PageHandler on_page) {
  const core::Instant deadline = loop_.now() + answer_timeout;
  pending_.emplace_hint(pending_.end(), ++last_number_, Pending{deadline, std::move(on_answer), std::move(on_page)});
  timeout_.set_by(deadline);
  return last_number_;
}

void WriterSession::send(core::Operation operation, AnswerHandler handler) {
  const std::uint64_t number = remember(std::move(handler), nullptr);
  writer_.apply(std::move(operation), [channel = channel_, number](Result result) {
    channel->post([number, result = std::move(result)](WriterSession& session) { session.answer(number, result); });
  });
}

void WriterSession::answer(std::uint64_t number, Result result) {
  const auto pending = pending_.extract(number);
  if (!pending) return;
  if (result.store_failure) log_state_change(*result.store_failure);
  if (pending.mapped().on_answer) {
    pending.mapped().on_answer(std::move(result.answer));
  } else {
    pending.mapped().on_page({.error = std::move(result.answer.error)});
  }
}

void WriterSession::log_state_change(const std::string& store_failure) {
  const bool down = !store_failure.empty();
  if (std::exchange(logged_down_, down) == down) return;
  log_.write(
      {.level = down ? Level::error : Level::info, .event = down ? "store_down" : "store_up", .detail = store_failure});
  if (down) probe_.set_after(probe_interval);
}

// So that a loop with no requests also logs that the store could not be opened, or is back.
void WriterSession::probe() {
  const auto failure = writer_.failure();
  if (failure) log_state_change(*failure);
  if (!failure || logged_down_) probe_.set_after(failure ? probe_interval : first_probe_interval);
}

void WriterSession::time_out() {
  // An answer that waits for this loop is not late through any fault of the database.
  const core::Instant now = loop_.now();
  const auto channel = channel_;
  if (!channel->run_calls()) return;
  while (!pending_.empty() && pending_.begin()->second.deadline <= now) {
    const std::string& silent = writer_.description().silent;
    // The writer starts no operation this late, so a release that is sent from now on comes after it.
    answer(pending_.begin()->first,
           {.answer = {.error = silent, .in_doubt_until = loop_.now()}, .store_failure = silent});
  }
  if (!pending_.empty()) timeout_.set(pending_.begin()->second.deadline);
}

void WriterSession::scan(const Scan& scan, PageHandler handler) {
  writer_.scan(scan, [channel = channel_, number = remember(nullptr, std::move(handler))](Page page) {
    channel->post([number, page = std::move(page)](WriterSession& session) {
      if (const auto pending = session.pending_.extract(number)) pending.mapped().on_page(page);
    });
  });
}

void WriterSession::watch(const std::string& key, core::Task wake) {
  watches_[key] = std::move(wake);
  const auto announce = [channel = channel_, key] {
    channel->post([key](WriterSession& session) {
      const auto watch = session.watches_.find(key);
      if (watch != session.watches_.end()) core::Task{watch->second}();  // a copy, as it may end its own watch
    });
  };
  writer_.watch(key, this, announce);
  announce();
}

void WriterSession::unwatch(const std::string& key) {
  writer_.unwatch(key, this);
  watches_.erase(key);
}

}  // namespace onceguard::stores::blocking
