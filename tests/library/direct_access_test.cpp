// A blocking call makes and settles its claim on its own thread, and leaves all else to the store's loop.

#include <future>
#include <regex>

#include "library/fixture.h"
#include "support/redis_server.h"

namespace onceguard {
namespace {

using ::testing::Contains;
using ::testing::SizeIs;

class DirectAccessTest : public LibraryTest {
 protected:
  // A new connection ends its start with an EVAL that tries several keys. A store has one connection for its loop and
  // one for blocking calls, and twice that with `replicas`.
  void await_connections(std::size_t count = 2) {
    ASSERT_TRUE(eventually([&] { return clients_that_last_sent("eval").size() == count; }));
  }

  std::vector<std::string> clients_that_last_sent(const std::string& command) {
    const std::string list = redis.command({"CLIENT", "LIST"}).text;
    const std::regex line{"(?:^|\n)id=(\\d+) [^\n]* cmd=" + command + " "};
    return {std::sregex_token_iterator{list.begin(), list.end(), line, 1}, std::sregex_token_iterator{}};
  }

  // Every operation on the key fails, until it is restored.
  void spoil(const std::string& key_id) {
    redis.command({"RENAME", "onceguard:" + key_id, "aside"});
    redis.command({"SET", "onceguard:" + key_id, "no record"});
  }
  void restore(const std::string& key_id) { redis.command({"RENAME", "aside", "onceguard:" + key_id}); }

  testing::RedisServer redis;
};

TEST_F(DirectAccessTest, ShortWorkNeedsNothingOfTheLoop) {
  for (const std::string& url : {std::string{"memory"}, redis.url() + "?timeout=10s"}) {
    std::promise<void> jammed;
    std::promise<void> unjam;
    store = open_store(url, [&jammed, unjammed = unjam.get_future().share()](const LogLine& line) {
      if (line.event == "max_hold_reached") jammed.set_value(), unjammed.wait();
    });
    if (url != "memory") await_connections();
    const auto jams_the_loop = guard(Mode::lock, {.lease = 900ms, .max_hold = 1ms}).claim({"k"});
    jammed.get_future().wait();

    const Guard replay = guard(Mode::replay);
    EXPECT_EQ(*replay.run({"k"}, [] { return 1; }), 1);
    EXPECT_EQ(*replay.run({"k"}, [] { return 2; }), 1);
    unjam.set_value();
  }
}

TEST_F(DirectAccessTest, LongWorkIsRenewedEvenBehindAClaimWithALongerLease) {
  store = open(redis.url() + "?timeout=10s");
  await_connections();
  const auto earlier = guard(Mode::lock, {.lease = 1h}).claim({"k"});
  const Guard lock = guard(Mode::lock, {.lease = 3s, .wait = 3500ms});
  auto claim = lock.claim({"k"});
  EXPECT_EQ(probe(lock), Outcome::in_progress);
  claim->complete();
  EXPECT_EQ(redis.command({"EXISTS", "onceguard:" + claim.key_id()}).integer, 0);
}

TEST_F(DirectAccessTest, AClaimThatTimesOutLeavesItsKeyFreeAndAMissedSettlementIsRetried) {
  store = open(redis.url() + "?timeout=3s");
  await_connections();
  const Guard replay = guard(Mode::replay, {.lease = 1h});
  auto claim = replay.claim({"settled"});
  spoil(claim.key_id());
  claim->complete("kept");
  EXPECT_THAT(heard(), Contains("settlement_delayed"));
  restore(claim.key_id());
  EXPECT_TRUE(eventually([&] { return replay.claim({"settled"}).stored() == "kept"; }));

  redis.pause();
  EXPECT_EQ(probe(replay, "timed out"), Outcome::store_unavailable);
  redis.resume();
  EXPECT_TRUE(eventually([&] { return probe(replay, "timed out") == Outcome::executed; }));
}

TEST_F(DirectAccessTest, AClaimThatNoReplicaAcknowledgesIsWithdrawn) {
  store = open(redis.url() + "?timeout=1s&replicas=1");
  await_connections(4);
  EXPECT_EQ(probe(guard(Mode::replay, {.lease = 1h})), Outcome::store_unavailable);
  EXPECT_TRUE(eventually([&] { return redis.records() == 0; }));
}

TEST_F(DirectAccessTest, AConnectionThatTheServerClosedBetweenCallsFailsNoCall) {
  // A call that comes just as the loop polls the connection goes through the loop. The test then starts again.
  EXPECT_TRUE(eventually([&] {
    store = open(redis.url() + "?timeout=10s");
    await_connections();
    const Guard lock = guard(Mode::lock);
    EXPECT_EQ(probe(lock), Outcome::executed);  // loads the script
    auto claim = lock.claim({"k"});
    const std::vector<std::string> used = clients_that_last_sent("evalsha");
    if (used.size() != 1) return false;
    redis.command({"CLIENT", "KILL", "ID", used.front()});
    claim->complete();
    EXPECT_EQ(probe(lock), Outcome::executed);
    return true;
  }));
}

TEST_F(DirectAccessTest, AClosedConnectionForClaimsFailsNoCallEither) {
  store = open(redis.url() + "?timeout=10s&replicas=1");
  await_connections(4);
  const Guard window = guard(Mode::window);
  const Guard unreplicated{open(redis.url() + "?timeout=10s"), {.name = "guard-1", .mode = Mode::window, .ttl = 1h}};
  ASSERT_TRUE(unreplicated.run({"k"}, [] {}));
  const std::vector<std::string> others = clients_that_last_sent("evalsha");

  ASSERT_EQ(probe(window), Outcome::duplicate);
  std::vector<std::string> used = clients_that_last_sent("evalsha");
  std::erase_if(used, [&](const std::string& id) { return std::ranges::count(others, id) != 0; });
  ASSERT_THAT(used, SizeIs(1));
  redis.command({"CLIENT", "KILL", "ID", used.front()});
  EXPECT_EQ(probe(window), Outcome::duplicate);
}

// On its own thread, each call below would be answered at once, ahead of the settlement that lies before it.
class BlockedLoop : public DirectAccessTest {
 protected:
  BlockedLoop() {
    store =
        open_store(redis.url() + "?timeout=10s", [this, unjammed = unjam_.get_future().share()](const LogLine& line) {
          if (line.event == "max_hold_reached") meanwhile_(), jammed_.set_value(), unjammed.wait();
        });
  }
  ~BlockedLoop() override { store = nullptr; }

  // `meanwhile` runs on the loop's thread, where a settlement cannot block.
  void expect_a_claim_to_queue(const Guard& guard, std::function<void()> meanwhile) {
    meanwhile_ = std::move(meanwhile);
    const auto jams_the_loop = this->guard(Mode::lock, {.lease = 900ms, .max_hold = 1ms}).claim({"jam"});
    jammed_.get_future().wait();
    auto outcome = std::async(std::launch::async, [&] { return probe(guard); });
    EXPECT_EQ(outcome.wait_for(100ms), std::future_status::timeout);
    unjam_.set_value();
  }

 private:
  std::function<void()> meanwhile_;
  std::promise<void> jammed_;
  std::promise<void> unjam_;
};

TEST_F(BlockedLoop, AClaimDoesNotOvertakeASettlementThatIsBeingRetried) {
  await_connections();
  const Guard replay = guard(Mode::replay, {.lease = 1h});
  auto claim = replay.claim({"k"});
  spoil(claim.key_id());
  claim->complete("kept");
  expect_a_claim_to_queue(replay, [&] { restore(claim.key_id()); });
  EXPECT_TRUE(eventually([&] { return replay.claim({"k"}).stored() == "kept"; }));
}

TEST_F(BlockedLoop, AClaimDoesNotOvertakeASettlementThatDidNotBlock) {
  await_connections();
  const Guard lock = guard(Mode::lock, {.lease = 1h});
  auto claim = lock.claim({"k"});
  expect_a_claim_to_queue(lock, [&] { claim->release(); });
  EXPECT_TRUE(eventually([&] { return probe(lock) == Outcome::executed; }));
}

TEST_F(DirectAccessTest, AHolderThatComesStraightBackDoesNotOvertakeAWaiter) {
  store = open(redis.url() + "?timeout=10s");
  await_connections();
  const Guard lock = guard(Mode::lock, {.wait = 1min});
  for (int round = 0; round < 20; ++round) {
    auto first = lock.claim({round});
    auto waiter = std::async(std::launch::async, [&] { return *lock.run({round}, &Claim::fence); });
    ASSERT_TRUE(eventually([&] {
      return redis.command({"PUBSUB", "NUMSUB", "onceguard:" + first.key_id()}).elements.at(1).integer == 1;
    }));
    first->complete();
    const std::uint64_t again = *lock.run({round}, &Claim::fence);
    EXPECT_LT(waiter.get(), again);
  }
}

TEST_F(DirectAccessTest, EachKeyIsSettledOnceWhileTheLoopAdoptsClaims) {
  const Guard replay = guard(Mode::replay);
  const Guard hurries_the_loop = guard(Mode::lock, {.lease = 50ms});
  std::vector<std::jthread> threads(4);
  std::atomic<int> next = 0;
  for (std::jthread& thread : threads) {
    thread = std::jthread{[&] {
      for (int key = next++; key < 8000; key = next++) {
        std::ignore = probe(hurries_the_loop);
        EXPECT_EQ(*replay.run({key}, [&](Claim& claim) { return claim.stop_token().stop_requested() ? -1 : key; }),
                  key);
        EXPECT_EQ(*replay.run({key}, [] { return -1; }), key);
      }
    }};
  }
}

}  // namespace
}  // namespace onceguard
