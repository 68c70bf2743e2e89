#include <gmock/gmock.h>

#include "runtime/rig.h"

namespace onceguard::runtime {
namespace {

using namespace std::chrono_literals;
using enum core::Verb;
using core::Verdict;
using testing::bytes_of;
using testing::claim_by;
using ::testing::ElementsAre;
using testing::then;

class Settling : public ::testing::Test, public Rig {
 protected:
  // Completes a new key, and so says whether its settlement is waiting afterwards.
  bool is_kept(Settler& settler, std::size_t reply_size) {
    const std::size_t before = settler.unfinished();
    const auto own = claim_by('a', Mode::replay, "key" + std::to_string(wire.sent.size()));
    table.apply(own);
    settler.settle(then(own, complete, bytes_of(std::string(reply_size, 'x'))), [] {});
    loop.run_due();
    return settler.unfinished() > before;
  }

  const Demand replay = demand("replay", Mode::replay);
};

TEST_F(Settling, TheCallerGoesOnWhileTheStoreIsAwayAndTheStoreIsToldLater) {
  const Attempt& work = attempt({replay});
  wire.fault = Wire::Fault::refuses;
  int done = 0;
  work.stack->settle([](std::size_t) { return Settlement{complete, bytes_of("paid")}; }, [&] { ++done; });
  loop.run_due();
  EXPECT_EQ(done, 1);
  loop.run_for(1min);
  EXPECT_LT(wire.sent.size(), 130);
  EXPECT_EQ(engine.settler().unfinished(), 1);
  EXPECT_EQ(rival(replay), Verdict::unknown);

  wire.fault = Wire::Fault::none;
  loop.run_for(500ms);
  EXPECT_EQ(rival(replay), Verdict::replayed);
  EXPECT_EQ(engine.settler().unfinished(), 0);
  EXPECT_EQ(done, 1);
  EXPECT_THAT(log.events(), ElementsAre("settlement_delayed"));
}

TEST_F(Settling, ABacklogIsTriedInBatchesAndClearedOnRecovery) {
  wire.fault = Wire::Fault::refuses;
  for (int i = 0; i < 1000; ++i) ASSERT_TRUE(is_kept(engine.settler(), 1));
  wire.sent.clear();
  loop.run_for(25ms);
  EXPECT_EQ(wire.sent.size(), 256);
  wire.fault = Wire::Fault::none;
  wire.recover();
  loop.run_due();
  EXPECT_EQ(engine.settler().unfinished(), 0);
  EXPECT_EQ(log.count("completion_lost"), 0);
}

TEST_F(Settling, PastItsBoundsASettlementLosesItsReplyOrIsDropped) {
  Settler settler{loop, wire, log, {.settlements = 3, .reply_bytes = 100}};
  for (std::size_t round = 1; round <= 2; ++round) {
    wire.fault = Wire::Fault::refuses;
    EXPECT_TRUE(is_kept(settler, 60));
    const std::string too_large = "key" + std::to_string(wire.sent.size());
    EXPECT_TRUE(is_kept(settler, 41));
    EXPECT_TRUE(is_kept(settler, 40));
    EXPECT_FALSE(is_kept(settler, 0));
    EXPECT_EQ(log.count("settlement_dropped"), round);
    EXPECT_EQ(log.count("reply_not_stored"), round);
    wire.fault = Wire::Fault::none;
    loop.run_for(1s);
    EXPECT_EQ(settler.unfinished(), 0);
    EXPECT_EQ(rival(demand(too_large, Mode::replay)), Verdict::reply_unavailable);
  }
}

TEST_F(Settling, ASettlementIsGivenUpOnceItsKeyHasExpired) {
  Demand brief = replay;
  brief.terms.ttl = 20s;
  Attempt& work = attempt({brief});
  wire.fault = Wire::Fault::refuses;
  settle(work, complete, bytes_of("reply"));
  loop.run_for(9s + 20s - 1us);
  EXPECT_EQ(engine.settler().unfinished(), 1);
  loop.run_for(1s);
  EXPECT_EQ(engine.settler().unfinished(), 0);
  EXPECT_THAT(log.events(), ElementsAre("settlement_delayed", "settlement_dropped"));
}

TEST_F(Settling, AClaimThatLandsBehindItsOwnReleaseIsReleasedAgain) {
  const auto own = claim_by('a', Mode::replay, replay.key);
  engine.settler().withdraw(own, loop.now() + 2s);
  loop.run_for(2s - 1us);
  ASSERT_FALSE(wire.sent.empty());
  ASSERT_EQ(table.apply(own).verdict, Verdict::acquired);
  loop.run_for(1s);
  EXPECT_EQ(rival(replay), Verdict::acquired);
  EXPECT_EQ(engine.settler().unfinished(), 0);
  EXPECT_LT(wire.sent.size(), 10);
}

TEST_F(Settling, ACompletionThatComesTooLateIsLogged) {
  Attempt& work = attempt({replay});
  loop.skip(2h);
  settle(work, complete, bytes_of("late"));
  EXPECT_THAT(log.events(), ElementsAre("completion_lost"));
  EXPECT_EQ(engine.settler().unfinished(), 0);
}

TEST_F(Settling, ACompletionWhoseAnswerWasLostIsNotReportedAsLost) {
  Attempt& work = attempt({replay});
  wire.fault = Wire::Fault::loses_answers;
  settle(work, complete, bytes_of("paid"));
  wire.fault = Wire::Fault::none;
  loop.run_for(1s);
  EXPECT_THAT(wire.take_sent(), ElementsAre("claim replay", "complete replay", "complete replay"));
  EXPECT_THAT(log.events(), ElementsAre("settlement_delayed"));
}

}  // namespace
}  // namespace onceguard::runtime
