#include "net/dialer.h"

#include <algorithm>
#include <mutex>
#include <set>
#include <thread>
#include <utility>

#include "net/channel.h"

namespace onceguard::net {
namespace {

constexpr core::Duration cache_time = std::chrono::seconds{1};
// Old addresses may be another host's by now, so a look-up gets this long before they are used.
constexpr core::Duration look_up_head_start = std::chrono::milliseconds{100};

// How a look-up's thread reaches a loop that may be gone.
struct LoopHandle {
  std::mutex mutex;
  EventLoop* loop = nullptr;
};

}  // namespace

std::vector<std::string> system_look_up(const std::string& name) {
  boost::asio::io_context context;
  ErrorCode error;
  const auto results = Tcp::resolver{context}.resolve(name, "0", Tcp::resolver::numeric_service, error);
  if (error) throw std::runtime_error{error.message()};
  std::vector<std::string> addresses;
  for (const auto& result : results) addresses.push_back(result.endpoint().address().to_string());
  return addresses;
}

class Dialer::Resolver : public std::enable_shared_from_this<Resolver>, core::NonMovable {
 public:
  Resolver(EventLoop& loop, core::Address address, TlsConfig tls, LookUp look_up)
      : loop_{loop},
        address_{std::move(address)},
        tls_{std::move(tls)},
        look_up_{std::move(look_up)},
        head_start_{loop, [this] { connect_waiting({}); }} {
    handle_->loop = &loop;
    ErrorCode not_numeric;
    boost::asio::ip::make_address(address_.host, not_numeric);
    if (!not_numeric) {
      use_addresses({address_.host});
      fresh_until_ = next_refresh_ = core::Instant::max();
    }
  }

  ~Resolver() {
    const std::scoped_lock lock{handle_->mutex};
    handle_->loop = nullptr;
  }

  void use_tls(TlsConfig tls) { tls_ = std::move(tls); }

  const std::vector<std::string>& addresses() {
    if (next_refresh_ != core::Instant::max() && !looking_up_ && loop_.now() >= next_refresh_) start_look_up();
    return addresses_;
  }

  Stream dial(const std::string& ip) {
    auto channel = std::make_shared<Stream::Channel>(Socket{loop_.asio().context});
    if (tls_) channel->use_tls(tls_, address_.host);
    if (!looking_up_ && loop_.now() >= fresh_until_) start_look_up();
    if (!endpoints_.empty() && !head_start_.is_set()) {
      connect(*channel, ip);
    } else {
      // A look-up can hang for much longer than its callers wait.
      if (waiting_.size() == waiting_.capacity())
        std::erase_if(waiting_, [](const auto& it) { return it.first.expired(); });
      waiting_.emplace_back(channel, ip);
    }
    return Stream{std::move(channel)};
  }

 private:
  void connect(Stream::Channel& channel, const std::string& ip) {
    if (std::ranges::binary_search(addresses_, ip)) {
      channel.connect({{boost::asio::ip::make_address(ip), address_.port}}, std::make_shared<std::size_t>());
    } else {
      channel.connect(endpoints_, first_endpoint_);
    }
  }

  void use_addresses(const std::vector<std::string>& addresses) {
    endpoints_.clear();
    for (const std::string& ip : addresses) endpoints_.emplace_back(boost::asio::ip::make_address(ip), address_.port);
    const std::set<std::string> sorted{addresses.begin(), addresses.end()};
    addresses_.assign(sorted.begin(), sorted.end());
  }

  // On a detached thread, so that a look-up that hangs holds up neither other names nor the process's exit.
  void start_look_up() {
    std::thread{[handle = handle_, weak = weak_from_this(), look_up = look_up_, name = address_.host] {
      std::vector<std::string> addresses;
      std::string error;
      try {
        addresses = look_up(name);
      } catch (const std::exception& failure) {
        error = failure.what();
      }
      const std::scoped_lock lock{handle->mutex};
      if (handle->loop == nullptr) return;
      handle->loop->post([weak, addresses, error] {
        if (const auto self = weak.lock()) self->on_resolved(addresses, error);
      });
    }}.detach();
    looking_up_ = true;
    if (!endpoints_.empty()) head_start_.set_after(look_up_head_start);
  }

  void on_resolved(const std::vector<std::string>& addresses, const std::string& error) {
    looking_up_ = false;
    head_start_.cancel();
    if (!addresses.empty()) use_addresses(addresses);
    next_refresh_ = loop_.now() + cache_time;
    if (!endpoints_.empty()) fresh_until_ = loop_.now() + cache_time;
    connect_waiting(error);
  }

  void connect_waiting(const std::string& error) {
    for (const auto& [weak, ip] : std::exchange(waiting_, {})) {
      const auto channel = weak.lock();
      if (!channel) continue;
      if (endpoints_.empty()) {
        channel->fail(error);
      } else {
        connect(*channel, ip);
      }
    }
  }

  EventLoop& loop_;
  core::Address address_;
  TlsConfig tls_;
  LookUp look_up_;
  std::shared_ptr<LoopHandle> handle_ = std::make_shared<LoopHandle>();
  std::vector<Tcp::endpoint> endpoints_;  // in the resolver's order of preference
  std::vector<std::string> addresses_;
  std::shared_ptr<std::size_t> first_endpoint_ = std::make_shared<std::size_t>();
  core::Instant fresh_until_;
  core::Instant next_refresh_;  // also moves when a look-up fails
  bool looking_up_ = false;
  std::vector<std::pair<std::weak_ptr<Stream::Channel>, std::string>> waiting_;  // each with the address that it wants
  core::Timer head_start_;
};

Dialer::Dialer(EventLoop& loop, core::Address address, TlsConfig tls, LookUp look_up)
    : resolver_{std::make_shared<Resolver>(loop, std::move(address), std::move(tls), std::move(look_up))} {}

Stream Dialer::dial(const std::string& ip) { return resolver_->dial(ip); }

const std::vector<std::string>& Dialer::addresses() { return resolver_->addresses(); }

void Dialer::use_tls(TlsConfig tls) { resolver_->use_tls(std::move(tls)); }

}  // namespace onceguard::net
