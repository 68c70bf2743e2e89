// Name look-ups that hang, and exceptions that reach a loop.
#include <gmock/gmock.h>

#include <atomic>
#include <future>

#include "config/load.h"
#include "gateway/server.h"
#include "net/dialer.h"
#include "support/recording_log.h"
#include "support/reserved_port.h"
#include "support/run_until.h"

namespace onceguard::gateway {
namespace {

using namespace std::chrono_literals;
using testing::run_until;

TEST(Dialer, UsesItsLastAddressesWhileALookUpHangs) {
  net::EventLoop loop;
  testing::RecordingLog log;
  const testing::ReservedPort port;
  const net::Listener listener{loop, {"127.0.0.1", port.number()}, log};
  std::promise<void> end_of_test;
  const auto look_ups = std::make_shared<std::atomic<int>>();
  net::Dialer dialer{loop,
                     {"shop.test", port.number()},
                     nullptr,
                     [look_ups, ended = end_of_test.get_future().share()](const std::string&) {
                       if (++*look_ups > 1) ended.wait();
                       return std::vector<std::string>{"127.0.0.1"};
                     }};
  const auto connects = [&] {
    const net::Stream stream = dialer.dial();
    return run_until(loop, [&] { return stream.connected(); });
  };
  ASSERT_TRUE(connects());
  const core::Instant stale = loop.now() + 1s;
  ASSERT_TRUE(run_until(loop, [&] { return loop.now() > stale; }));
  for (int i = 0; i < 3; ++i) EXPECT_TRUE(connects());
  EXPECT_EQ(*look_ups, 2);
}

class ThrowingLog final : public core::Log {
 public:
  void write(const core::LogLine& line) override {
    if (line.event == "malformed") throw std::logic_error{"planted"};
    lines.write(line);
  }

  testing::RecordingLog lines;
};

TEST(Server, ReportsAnExceptionThatReachesAWorkersLoop) {
  net::EventLoop loop;
  ThrowingLog log;
  const testing::ReservedPort port;
  config::Settings settings = config::parse_settings("{upstream: 'http://127.0.0.1:1', store: memory, guards: []}", "");
  settings.listen.port = port.number();
  bool failed = false;
  const Server server{loop, settings, log, nullptr, [&] { failed = true; }};

  net::Stream client = net::Dialer{loop, settings.listen}.dial();
  client.output() = "not HTTP\r\n\r\n";
  EXPECT_TRUE(run_until(loop, [&] { return failed && client.ended(); }));
  EXPECT_THAT(log.lines.events(), ::testing::Contains("internal_error"));
}

}  // namespace
}  // namespace onceguard::gateway
