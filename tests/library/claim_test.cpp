#include <csignal>
#include <filesystem>
#include <future>

#include "library/fixture.h"
#include "support/redis_server.h"

namespace onceguard {
namespace {

using ::testing::Contains;
using ClaimTest = LibraryTest;

std::ptrdiff_t thread_count() { return std::ranges::distance(std::filesystem::directory_iterator{"/proc/self/task"}); }

TEST_F(ClaimTest, MovesAndIsSettledOnAnotherThreadAndOnlyOnce) {
  const Guard replay = guard(Mode::replay);
  Claim claim = *replay.claim({"k"});
  EXPECT_EQ(probe(replay), Outcome::in_progress);
  std::jthread{[moved = std::move(claim)]() mutable {
    moved.complete("bytes");
    moved.release();
  }}.join();

  const auto repeat = replay.claim({"k"});
  EXPECT_FALSE(repeat);
  EXPECT_EQ(std::pair(repeat.outcome(), repeat.stored()), std::pair(Outcome::replayed, std::string{"bytes"}));
}

TEST_F(ClaimTest, EachSettlementMeansItsOwnThing) {
  const Guard replay = guard(Mode::replay);
  replay.claim({"released"})->release();
  replay.claim({"abandoned"})->abandon();
  replay.claim({"bare"})->complete(std::nullopt);
  Claim overwritten = *replay.claim({"overwritten"});
  overwritten = Claim{};

  EXPECT_EQ(probe(replay, "released"), Outcome::executed);
  EXPECT_EQ(probe(replay, "abandoned"), Outcome::unknown);
  EXPECT_EQ(probe(replay, "bare"), Outcome::reply_unavailable);
  EXPECT_EQ(probe(replay, "overwritten"), Outcome::unknown);
}

TEST_F(ClaimTest, WorkMayTakeItsClaimAwayFromRun) {
  const Guard lock = guard(Mode::lock);
  const auto kept = lock.run({"k"}, [](Claim& claim) { return std::move(claim); });
  EXPECT_EQ(probe(lock), Outcome::in_progress);
}

TEST_F(ClaimTest, KeepsItsStoreOpen) {
  testing::RedisServer redis;
  const GuardSettings settings{.name = "outlives", .mode = Mode::replay};
  Claim claim = *Guard{open(redis.url() + "?timeout=10s"), settings}.claim({"k"});
  claim.complete("late");
  claim = {};
  EXPECT_EQ(Guard(open(redis.url() + "?timeout=10s"), settings).claim({"k"}).stored(), "late");
}

TEST_F(ClaimTest, SlowWorkKeepsItsKeyAndItsTokenStaysQuiet) {
  const Guard lock = guard(Mode::lock, {.lease = 3s, .wait = 3500ms});
  const auto claim = lock.claim({"k"});
  EXPECT_EQ(probe(lock), Outcome::in_progress);
  EXPECT_FALSE(claim->stop_token().stop_requested());
}

TEST_F(ClaimTest, TheTokenFiresAtMaxHoldAndAStaleOwnerCannotFreeItsSuccessor) {
  const Guard lock = guard(Mode::lock, {.lease = 500ms, .max_hold = 100ms, .wait = 30s});
  auto stale = lock.claim({"k"});
  const Guard impatient{store, {.name = "guard-1", .mode = Mode::lock}};
  const Guard patient{store, {.name = "guard-1", .mode = Mode::lock, .wait = 30s}};
  const auto successor = patient.claim({"k"});

  EXPECT_TRUE(stale->stop_token().stop_requested());
  EXPECT_GT(successor->fence(), stale->fence());
  stale->release();
  EXPECT_EQ(probe(impatient), Outcome::in_progress);
}

TEST_F(ClaimTest, TheTokenFiresBeforeTheLeaseLapsesEvenIfRenewalIsStuck) {
  testing::RedisServer redis;
  std::promise<void> unstick;
  const std::shared_future<void> stuck = unstick.get_future();
  store = open_store(redis.url() + "?timeout=10s", [stuck](const LogLine& line) {
    if (line.event == "max_hold_reached") stuck.wait();
  });
  const auto claim = guard(Mode::lock, {.lease = 3s}).claim({"k"});
  const auto jams_the_loop = guard(Mode::lock, {.lease = 900ms, .max_hold = 1ms}).claim({"k"});

  const Guard elsewhere{open(redis.url() + "?timeout=10s"), {.name = "guard-1", .mode = Mode::lock, .wait = 30s}};
  EXPECT_THAT(*elsewhere.run({"k"}, [&] { return claim->stop_token().stop_requested(); }), true);
  unstick.set_value();
}

TEST_F(ClaimTest, AStopCallbackMaySettleItsClaim) {
  const Guard replay = guard(Mode::replay, {.max_hold = 50ms, .wait = 30s});
  Claim claim = *replay.claim({"k"});
  const std::stop_callback on_stop{claim.stop_token(), [&] { claim.release(); }};
  EXPECT_EQ(probe(replay), Outcome::executed);
}

TEST_F(ClaimTest, AStopCallbackThatSettlesDelaysNoOtherToken) {
  testing::RedisServer redis;
  store = open(redis.url() + "?timeout=1h");
  Claim first = *guard(Mode::lock, {.max_hold = 500ms}).claim({"k"});
  Claim second = *guard(Mode::lock, {.max_hold = 600ms}).claim({"k"});
  const std::stop_callback on_stop{first.stop_token(), [&] { first.abandon(); }};
  redis.pause();
  EXPECT_TRUE(eventually([&] { return second.stop_token().stop_requested(); }));
  redis.resume();
}

TEST_F(ClaimTest, AThousandAreRenewedByTheSameTwoThreads) {
  const Guard lock = guard(Mode::lock, {.lease = 3s});
  const std::ptrdiff_t threads = thread_count();
  std::vector<Claim> claims;
  claims.reserve(1000);
  for (int key = 0; key < 1000; ++key) claims.push_back(*lock.claim({key}));

  const Guard outwaits_a_lease{store, {.name = "guard-1", .mode = Mode::lock, .wait = 3500ms}};
  EXPECT_EQ(probe(outwaits_a_lease, "999"), Outcome::in_progress);
  EXPECT_EQ(std::ranges::count_if(claims, [](const Claim& claim) { return claim.stop_token().stop_requested(); }), 0);
  EXPECT_EQ(thread_count(), threads);
}

TEST_F(ClaimTest, ASettlementThatTheStoreMissedIsRetried) {
  testing::RedisServer redis;
  store = open(redis.url() + "?timeout=3s");
  const Guard replay = guard(Mode::replay, {.lease = 60s});
  auto claim = replay.claim({"k"});
  redis.command({"SAVE"});
  redis.kill();
  claim->complete("kept");
  redis.restart();
  EXPECT_TRUE(eventually([&] { return replay.claim({"k"}).stored() == "kept"; }));
  EXPECT_THAT(heard(), Contains("settlement_delayed"));
}

TEST_F(ClaimTest, AStoreLeavesSignalsToItsHostAndEndsItsThreads) {
  sigset_t user{};
  sigemptyset(&user);
  sigaddset(&user, SIGUSR1);
  pthread_sigmask(SIG_BLOCK, &user, nullptr);
  kill(getpid(), SIGUSR1);  // it would end the process if one of the store's threads took it
  int signal = 0;
  EXPECT_EQ(sigwait(&user, &signal), 0);

  const std::ptrdiff_t threads = thread_count();
  store.reset();
  EXPECT_TRUE(eventually([&] { return thread_count() == threads - 2; }));
}

}  // namespace
}  // namespace onceguard
