#include "net/listener.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/resource.h>

#include <algorithm>
#include <boost/asio/post.hpp>
#include <stdexcept>
#include <utility>

#include "net/channel.h"

namespace onceguard::net {

class Listener::Acceptor : public std::enable_shared_from_this<Acceptor> {
 public:
  Acceptor(EventLoop& loop, const core::Address& address, core::Log& log)
      : socket_{loop.asio().context}, log_{log}, pause_{loop, [this] { resume(); }} {
    Tcp::resolver resolver{loop.asio().context};
    const Tcp::endpoint endpoint =
        *resolver.resolve(address.host, std::to_string(address.port), Tcp::resolver::passive).begin();
    socket_.open(endpoint.protocol());
    socket_.set_option(Socket::reuse_address{true});
    socket_.bind(endpoint);
    socket_.listen();
    socket_.non_blocking(true);
  }

  void start(std::vector<Target> targets) {
    targets_ = std::move(targets);
    accept();
  }

  void use_tls(TlsConfig tls) { tls_ = std::move(tls); }

  // Not async_accept(), whose pending operation owns a socket of another loop, and may outlive that loop.
  void accept() {
    socket_.async_wait(Socket::wait_read, [self = shared_from_this()](const ErrorCode&) { self->on_readable(); });
  }

  void close() {
    pause_.cancel();
    ErrorCode ignored;
    std::ignore = socket_.close(ignored);
  }

 private:
  void on_readable() {
    if (!socket_.is_open()) return;
    const Target& target = targets_[turn_ % targets_.size()];
    Socket socket{target.loop->asio().context};
    ErrorCode error;
    std::ignore = socket_.accept(socket, peer_, error);
    if (error) {
      const bool is_spurious =
          error == boost::asio::error::would_block || error == boost::asio::error::connection_aborted;
      is_spurious ? accept() : pause(error.message());
      return;
    }
    ++turn_;
    const int descriptor = socket.native_handle();
    boost::asio::post(target.loop->asio().context, [take = target.take, tls = tls_, socket = std::move(socket),
                                                    peer = peer_.address().to_string()]() mutable {
      auto channel = std::make_shared<Stream::Channel>(std::move(socket));
      channel->accept(std::move(tls));
      take(Stream{std::move(channel)}, peer);
    });
    accept_if_room_after(descriptor);
  }

  // New clients wait in the kernel's queue meanwhile.
  void pause(std::string_view why) {
    if (!std::exchange(paused_, true))
      log_.write({.level = core::Level::warn, .event = "accept_paused", .detail = why});
    pause_.set_after(std::chrono::milliseconds{100});
  }

  void resume() {
    const int lowest_free = fcntl(socket_.native_handle(), F_DUPFD_CLOEXEC, 0);
    if (lowest_free >= 0) ::close(lowest_free);
    accept_if_room_after(lowest_free);
  }

  // Descriptors are given out lowest first. The last few are kept for the upstream and the store, so that the clients
  // who are in can still be served.
  void accept_if_room_after(int descriptor) {
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    if (descriptor >= 0 &&
        static_cast<rlim_t>(descriptor) + std::min<rlim_t>(limit.rlim_cur / 4, 256) < limit.rlim_cur) {
      paused_ = false;
      accept();
    } else {
      pause("few file descriptors are left");
    }
  }

  boost::asio::basic_socket_acceptor<Tcp, Executor> socket_;
  std::vector<Target> targets_;
  TlsConfig tls_;
  core::Log& log_;
  core::Timer pause_;
  Tcp::endpoint peer_;
  std::size_t turn_ = 0;
  bool paused_ = false;
};

Listener::Listener(EventLoop& loop, const core::Address& address, core::Log& log) {
  try {
    acceptor_ = std::make_shared<Acceptor>(loop, address, log);
  } catch (const boost::system::system_error& error) {
    throw std::runtime_error{fmt::format("cannot listen on {}: {}", to_string(address), error.code().message())};
  }
}

void Listener::use_tls(TlsConfig tls) { acceptor_->use_tls(std::move(tls)); }

void Listener::start(std::vector<Target> targets) { acceptor_->start(std::move(targets)); }

Listener::~Listener() { acceptor_->close(); }

}  // namespace onceguard::net
