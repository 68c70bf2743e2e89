#include "stores/memory/memory_session.h"

namespace onceguard::stores {

MemorySession::MemorySession(MemoryTable& table, core::Loop& loop)
    : table_{table}, loop_{loop}, sweep_{loop, [this] { sweep(); }} {
  sweep();
}

MemorySession::~MemorySession() {
  for (const auto& [key, wake] : watches_) table_.unwatch(key, this);
}

void MemorySession::send(core::Operation operation, AnswerHandler handler) {
  loop_.post([alive = std::weak_ptr{alive_}, handler = std::move(handler), answer = table_.apply(operation)]() mutable {
    if (!alive.expired()) handler(std::move(answer));
  });
}

void MemorySession::scan(const Scan& scan, PageHandler handler) {
  loop_.post([alive = std::weak_ptr{alive_}, handler = std::move(handler), page = table_.scan(scan)]() mutable {
    if (!alive.expired()) handler(std::move(page));
  });
}

void MemorySession::watch(const std::string& key, core::Task wake) {
  const auto& kept = watches_[key] = std::make_shared<core::Task>(std::move(wake));
  const auto announce = [&loop = loop_, weak = std::weak_ptr{kept}] {
    loop.post([weak] {
      if (const auto task = weak.lock()) (*task)();
    });
  };
  table_.watch(key, this, announce);
  announce();
}

void MemorySession::unwatch(const std::string& key) {
  table_.unwatch(key, this);
  watches_.erase(key);
}

void MemorySession::sweep() { sweep_.set_after(std::chrono::milliseconds{table_.sweep() ? 1 : 1000}); }

}  // namespace onceguard::stores
