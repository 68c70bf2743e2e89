#include "gateway/balancer.h"

#include <gmock/gmock.h>

#include <list>

#include "config/load.h"
#include "net/listener.h"
#include "support/recording_log.h"
#include "support/reserved_port.h"
#include "support/run_until.h"

namespace onceguard::gateway {
namespace {

using ::testing::ElementsAre;
using ::testing::UnorderedElementsAre;

class Balancing : public ::testing::Test {
 protected:
  Balancer& open(const std::string& upstreams, net::LookUp look_up = net::system_look_up) {
    settings = config::parse_settings("store: memory\nguards: []\nupstream: " + upstreams, "");
    return balancers.emplace_back(UpstreamServer::Environment{loop, settings, log, statuses}, std::move(look_up));
  }

  // The request stays at its server.
  std::string next_host(Balancer& balancer) {
    balancer.advance(routes.emplace_back());
    return routes.back()->origin().host;
  }

  net::EventLoop loop;
  testing::RecordingLog log;
  config::Settings settings;
  UpstreamStatuses statuses;
  std::list<Balancer> balancers;
  std::list<Balancer::Route> routes;
};

TEST_F(Balancing, TheLeastBusyServerIsChosenByTheRequestsOfAllLoops) {
  const std::string three = "[http://127.0.0.1, http://127.0.0.2, http://127.0.0.3]";
  Balancer& first = open(three);
  Balancer& second = open(three);
  const std::vector hosts{next_host(first), next_host(second), next_host(first)};
  EXPECT_THAT(hosts, UnorderedElementsAre("127.0.0.1", "127.0.0.2", "127.0.0.3"));
  routes.pop_front();
  for (int i = 0; i < 3; ++i) {
    EXPECT_EQ(next_host(second), hosts.front());
    routes.pop_back();
  }
}

TEST_F(Balancing, ARequestTriesEachServerOnceAndThoseThatAreDownLast) {
  Balancer& balancer = open("[http://127.0.0.1, http://127.0.0.2]");
  const std::string down = next_host(balancer);
  routes.back()->mark_down("refused");
  routes.back()->mark_down("refused");
  routes.clear();
  EXPECT_THAT(log.events(), ElementsAre("upstream_down"));

  EXPECT_NE(next_host(balancer), down);
  EXPECT_NE(next_host(balancer), down);
  ASSERT_TRUE(balancer.advance(routes.back()));
  EXPECT_EQ(routes.back()->origin().host, down);
  EXPECT_FALSE(balancer.advance(routes.back()));
}

TEST_F(Balancing, EachAddressOfANameIsAServerForAsLongAsTheNameHasIt) {
  const testing::ReservedPort port;
  const net::Listener listener{loop, {"127.0.0.1", port.number()}, log};
  const auto has_both = std::make_shared<std::atomic<bool>>(true);
  Balancer& balancer = open("http://shop:" + std::to_string(port.number()), [has_both](const std::string&) {
    return *has_both ? std::vector<std::string>{"127.0.0.2", "127.0.0.1"} : std::vector<std::string>{"127.0.0.1"};
  });
  // For each server, whether it takes a connection.
  const auto try_all = [&] {
    std::vector<bool> results;
    for (Balancer::Route route; balancer.advance(route);) {
      const auto connection = route->pool().open([] {});
      EXPECT_TRUE(
          testing::run_until(loop, [&] { return connection->stream.connected() || connection->stream.failed(); }));
      results.push_back(connection->stream.connected());
    }
    return results;
  };
  try_all();
  EXPECT_THAT(try_all(), UnorderedElementsAre(true, false));
  *has_both = false;
  EXPECT_TRUE(testing::run_until(loop, [&] {
    Balancer::Route route;
    return balancer.advance(route) && !balancer.advance(route);
  }));
  EXPECT_THAT(try_all(), ElementsAre(true));
}

}  // namespace
}  // namespace onceguard::gateway
