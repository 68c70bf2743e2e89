// Claiming, holding and stacking keys.
#include <gmock/gmock.h>

#include <set>

#include "runtime/rig.h"

namespace onceguard::runtime {
namespace {

using namespace std::chrono_literals;
using enum core::Verb;
using core::Verdict;
using testing::bytes_of;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

class Claims : public ::testing::Test, public Rig {
 protected:
  const Demand lock = demand("lock", Mode::lock);
  const Demand window = demand("window", Mode::window);
  const Demand replay = demand("replay", Mode::replay);
};

TEST_F(Claims, ShortWorkCostsTwoOperations) {
  Attempt& work = attempt({replay});
  ASSERT_EQ(work.state(), "acquired");
  loop.run_for(3s - 1us);
  settle(work, complete, bytes_of("reply"));
  loop.run_for(1min);
  EXPECT_THAT(wire.take_sent(), ElementsAre("claim replay", "complete replay"));
  EXPECT_THAT(log.events(), IsEmpty());
}

TEST_F(Claims, EachRefusalHasItsOutcome) {
  Attempt& work = attempt({window, replay});
  EXPECT_EQ(attempt({replay}).state(), "in_progress");
  EXPECT_GT(attempt({replay}).refused->refusal.retry_after, 0s);
  settle(work, complete, bytes_of("paid"));
  loop.run_for(1min);

  EXPECT_EQ(attempt({window}).state(), "duplicate");
  EXPECT_EQ(attempt({window}).refused->refusal.retry_after, 59min);
  ASSERT_EQ(attempt({replay}).state(), "replayed");
  EXPECT_EQ(*attempt({replay}).refused->refusal.reply, "paid");
  Demand changed = replay;
  changed.fingerprint.front() = 1;
  EXPECT_EQ(attempt({changed}).state(), "mismatch");

  settle(attempt({demand("large", Mode::replay)}), complete);
  EXPECT_EQ(attempt({demand("large", Mode::replay)}).state(), "reply_unavailable");
}

TEST_F(Claims, AnUnknownKeyRunsAgainOnlyWhereTheGuardRetries) {
  settle(attempt({replay}), abandon);
  EXPECT_EQ(attempt({replay}).state(), "unknown");
  Demand retrying = replay;
  retrying.terms.on_unknown = OnUnknown::retry;
  EXPECT_EQ(attempt({retrying}).state(), "acquired");
}

TEST_F(Claims, OwnersNeverRepeat) {
  std::set<core::Owner> owners;
  for (int i = 0; i < 70'000; ++i) owners.insert(engine.new_owner());
  EXPECT_EQ(owners.size(), 70'000);
  EXPECT_NE(random_owner(), random_owner());
}

TEST_F(Claims, SlowWorkIsRenewedUpToMaxHoldAndCanStillComplete) {
  const core::Instant start = loop.now();
  Attempt& work = attempt({replay});
  EXPECT_EQ(work.stack->held_until(), start + 1min);
  while (loop.now() < start + 1min) {
    loop.run_for(1s);
    ASSERT_EQ(rival(replay), Verdict::in_progress);
  }
  loop.run_for(9s);
  EXPECT_EQ(wire.sent.size(), 1 + 19);
  EXPECT_EQ(rival(replay), Verdict::unknown);
  EXPECT_THAT(log.events(), ElementsAre("max_hold_reached"));
  settle(work, complete, bytes_of("late"));
  EXPECT_EQ(rival(replay), Verdict::replayed);
}

TEST_F(Claims, ALeaseCountsFromWhenItsMessageWasSent) {
  const core::Instant start = loop.now();
  wire.answer_delay = 1s;
  const Attempt& work = attempt({lock});
  loop.run_for(1s);
  int changes = 0;
  work.hold().on_lease_change([&] { ++changes; });
  loop.run_for(3s - 1us);
  EXPECT_EQ(work.hold().safe_until(), start + 9s);
  loop.run_for(1us);
  EXPECT_EQ(work.hold().safe_until(), start + 3s + 9s);
  EXPECT_EQ(changes, 1);
}

TEST_F(Claims, AFailedRenewalIsTriedAgainBeforeTheLeaseLapses) {
  const core::Instant start = loop.now();
  const Attempt& work = attempt({lock});
  wire.fault = Wire::Fault::refuses;
  loop.run_for(8s);
  EXPECT_EQ(work.hold().safe_until(), start + 9s);
  wire.fault = Wire::Fault::none;
  loop.run_for(5s);
  EXPECT_EQ(rival(lock), Verdict::in_progress);
}

TEST_F(Claims, AHolderThatWasPausedLearnsOfItsLossAndHarmsNobody) {
  Attempt& work = attempt({lock});
  EXPECT_FALSE(work.stack->find_lapsed());
  loop.skip(9s);
  EXPECT_TRUE(work.stack->find_lapsed());
  ASSERT_EQ(rival(lock), Verdict::acquired);
  loop.run_for(5s);
  EXPECT_THAT(log.events(), ElementsAre("lease_lost"));
  settle(work, complete);
  EXPECT_THAT(wire.take_sent(), ElementsAre("claim lock", "renew lock", "complete lock"));
  EXPECT_EQ(rival(lock, renew), Verdict::ok);
}

TEST_F(Claims, AHoldThatIsDroppedOrSettledStopsRenewing) {
  wire.answer_delay = 1s;
  Attempt& dropped = attempt({lock});
  Attempt& settled = attempt({window});
  loop.run_for(3500ms);
  ASSERT_THAT(wire.take_sent(), ElementsAre("claim lock", "claim window", "renew lock", "renew window"));
  dropped.stack.reset();
  settle(settled, complete);
  loop.run_for(1min);
  EXPECT_THAT(wire.take_sent(), ElementsAre("complete window"));
}

TEST_F(Claims, KeysAreClaimedInOrderAndSettledInReverseBeforeTheCallerHears) {
  wire.answer_delay = 1ms;
  const Attempt& work = attempt({lock, window, replay});
  EXPECT_THAT(wire.take_sent(), ElementsAre("claim lock"));
  loop.run_for(3ms);
  EXPECT_THAT(wire.take_sent(), ElementsAre("claim window", "claim replay"));

  int done = 0;
  work.stack->settle([](std::size_t i) { return Settlement{std::array{complete, release, abandon}.at(i)}; },
                     [&] { ++done; });
  loop.run_for(3ms - 1us);
  EXPECT_THAT(wire.take_sent(), ElementsAre("abandon replay", "release window", "complete lock"));
  EXPECT_EQ(done, 0);
  loop.run_for(1us);
  EXPECT_EQ(done, 1);
}

TEST_F(Claims, AnInnerRefusalFreesTheOuterKeysFirst) {
  rival(lock);
  wire.answer_delay = 1ms;
  const Attempt& work = attempt({window, replay, lock, demand("never", Mode::lock)});
  loop.run_for(5ms - 1us);
  EXPECT_EQ(work.state(), "pending");
  loop.run_for(1us);
  ASSERT_EQ(work.state(), "in_progress");
  EXPECT_EQ(work.refused->demand, 2);
  EXPECT_THAT(wire.take_sent(),
              ElementsAre("claim window", "claim replay", "claim lock", "release replay", "release window"));
  EXPECT_EQ(rival(window), Verdict::acquired);
  EXPECT_EQ(rival(replay), Verdict::acquired);
}

TEST_F(Claims, AStoreErrorRefusesUnlessTheGuardPasses) {
  wire.fault = Wire::Fault::refuses;
  const Attempt& rejected = attempt({lock});
  ASSERT_EQ(rejected.state(), "store_unavailable");
  EXPECT_EQ(rejected.refused->refusal.cause, "the store is away");
  EXPECT_GT(rejected.refused->refusal.retry_after, 0s);

  Demand passing = lock;
  passing.terms.on_store_error = OnStoreError::pass;
  const Attempt& passed = attempt({passing});
  EXPECT_EQ(passed.state(), "acquired");
  EXPECT_THAT(passed.stack->held(), IsEmpty());
  EXPECT_THAT(log.events(), ElementsAre("store_error_passed"));
  EXPECT_EQ(attempt({passing, window}).state(), "store_unavailable");
  EXPECT_EQ(engine.settler().unfinished(), 0);
}

TEST_F(Claims, AGuardThatPassesOnErrorsStillRefusesARepeat) {
  Demand passing = lock;
  passing.terms.on_store_error = OnStoreError::pass;
  rival(lock);
  EXPECT_EQ(attempt({passing}).state(), "in_progress");
}

TEST_F(Claims, OurOwnBacklogIsNoStoreErrorToPassOn) {
  Demand passing = replay;
  passing.terms.on_store_error = OnStoreError::pass;
  wire.fault = Wire::Fault::overloaded;
  EXPECT_EQ(attempt({passing}).state(), "overloaded");
}

TEST_F(Claims, AClaimWhoseAnswerWasLostLeavesItsKeyFree) {
  wire.fault = Wire::Fault::loses_answers;
  EXPECT_EQ(attempt({replay}).state(), "store_unavailable");
  ASSERT_EQ(rival(replay), Verdict::in_progress);
  wire.fault = Wire::Fault::none;
  loop.run_for(100ms);
  EXPECT_EQ(rival(replay), Verdict::acquired);
}

}  // namespace
}  // namespace onceguard::runtime
