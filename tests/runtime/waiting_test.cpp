#include <gmock/gmock.h>

#include "runtime/rig.h"

namespace onceguard::runtime {
namespace {

using namespace std::chrono_literals;
using enum core::Verb;
using core::Verdict;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

class Waiting : public ::testing::Test, public Rig {
 protected:
  std::vector<Attempt*> line_up(const Demand& wanted, std::size_t count) {
    std::vector<Attempt*> line(count);
    for (Attempt*& waiter : line) waiter = &attempt({wanted});
    wire.sent.clear();
    return line;
  }

  void TearDown() override { EXPECT_EQ(wire.watches, 0); }

  const Demand lock = demand("lock", Mode::lock, 20s);
  const Demand replay = demand("replay", Mode::replay, 20s);
};

TEST_F(Waiting, WaitersShareOneWatchDoNotPollAndAllGetTheReply) {
  rival(replay);
  const auto line = line_up(replay, 50);
  EXPECT_EQ(wire.watches, 1);
  loop.run_for(8s);
  EXPECT_THAT(wire.take_sent(), IsEmpty());
  rival(replay, complete, testing::bytes_of("paid"));
  for (const Attempt* waiter : line) EXPECT_EQ(waiter->state(), "replayed");
  EXPECT_EQ(wire.sent.size(), 2);
}

TEST_F(Waiting, RepeatsThatComeTogetherShareOneFetch) {
  rival(replay);
  rival(replay, complete, testing::bytes_of("paid"));
  wire.answer_delay = 1ms;
  Demand other = replay;
  other.fingerprint.front() = 1;
  const std::array repeats{&attempt({replay}), &attempt({other}), &attempt({replay}), &attempt({replay})};
  loop.run_for(1ms);
  EXPECT_EQ(wire.sent.size(), 2);
  for (const Attempt* repeat : repeats) EXPECT_EQ(repeat->state(), repeat == repeats[1] ? "mismatch" : "replayed");
}

TEST_F(Waiting, ARepeatDoesNotShareARefusalFromBeforeItCame) {
  const Demand impatient = demand("replay", Mode::replay);
  rival(replay);
  wire.answer_delay = 1ms;
  const Attempt& early = attempt({impatient});
  rival(replay, complete, testing::bytes_of("paid"));
  const Attempt& late = attempt({impatient});
  loop.run_for(2ms);
  EXPECT_EQ(early.state(), "in_progress");
  EXPECT_EQ(late.state(), "replayed");
}

TEST_F(Waiting, ALockGoesRoundInOrderAndATurnCostsTheSameHoweverManyWait) {
  rival(lock);
  const auto line = line_up(lock, 100);
  rival(lock, complete);
  for (std::size_t turn = 0; turn + 2 < line.size(); ++turn) {
    ASSERT_EQ(line[turn]->state(), "acquired");
    ASSERT_EQ(line[turn + 1]->state(), "pending");
    wire.sent.clear();
    settle(*line[turn], complete);
    ASSERT_THAT(wire.take_sent(), ElementsAre("complete lock", "claim lock", "claim lock"));
  }
  settle(*line[98], complete);
  EXPECT_EQ(line[99]->state(), "acquired");
}

TEST_F(Waiting, ANewcomerThatFindsALockFreeLeavesItToTheLine) {
  rival(lock);
  const auto line = line_up(lock, 1);
  wire.go_deaf(lock.key);
  rival(lock, complete);
  ASSERT_EQ(line[0]->state(), "pending");

  const Attempt& newcomer = attempt({lock});
  EXPECT_EQ(line[0]->state(), "acquired");
  EXPECT_EQ(newcomer.state(), "pending");
  settle(*line[0], complete);
  loop.run_for(9s);
  EXPECT_EQ(newcomer.state(), "acquired");
}

TEST_F(Waiting, ADeadHoldersKeyIsLookedAtWhenItsLeaseEnds) {
  rival(lock);
  rival(replay);
  loop.run_for(2s);
  const Attempt& for_lock = attempt({lock});
  const Attempt& for_replay = attempt({replay});
  loop.run_for(7s - 1us);
  EXPECT_EQ(for_lock.state(), "pending");
  loop.run_for(1us);
  EXPECT_EQ(for_lock.state(), "acquired");
  EXPECT_EQ(for_replay.state(), "unknown");
}

TEST_F(Waiting, AWaitEndsAsInProgressAndHandsOverItsPlace) {
  Attempt& holder = attempt({lock});
  const Attempt& brief = attempt({demand("lock", Mode::lock, 2s)});
  const Attempt& patient = attempt({lock});
  loop.run_for(2s - 1us);
  EXPECT_EQ(brief.state(), "pending");
  loop.run_for(1us);
  EXPECT_EQ(brief.state(), "in_progress");
  loop.run_for(15s);
  settle(holder, complete);
  EXPECT_EQ(patient.state(), "acquired");
}

TEST_F(Waiting, ASettlementBeforeTheWatchOrDuringALookIsNotMissed) {
  wire.answer_delay = 10ms;
  for (const auto moment : {5ms, 15ms}) {
    ASSERT_EQ(rival(lock), Verdict::acquired);
    Attempt& waiter = attempt({lock});
    loop.run_for(moment);
    rival(lock, complete);
    loop.run_for(20ms);
    ASSERT_EQ(waiter.state(), "acquired");
    settle(waiter, complete);
  }
}

TEST_F(Waiting, AnOuterKeyIsRenewedDuringTheWaitForAnInnerOne) {
  Attempt& holder = attempt({lock});
  const Attempt& waiter = attempt({replay, lock});
  loop.run_for(15s);
  settle(holder, complete);
  ASSERT_EQ(waiter.state(), "acquired");
  EXPECT_FALSE(waiter.stack->find_lapsed());
}

TEST_F(Waiting, AWaiterThatStopsLeavesAtOnceAndFreesItsOuterKeys) {
  rival(lock);
  const Attempt& waiter = attempt({replay, lock});
  waiter.stack->stop_waiting();
  EXPECT_EQ(waiter.state(), "pending");
  loop.run_due();
  EXPECT_EQ(waiter.state(), "in_progress");
  EXPECT_EQ(rival(replay), Verdict::acquired);
}

TEST_F(Waiting, StoppingRulesOutAWaitThatHasNotBegun) {
  rival(lock);
  wire.answer_delay = 1ms;
  const Attempt& waiter = attempt({replay, lock});
  waiter.stack->stop_waiting();
  loop.run_for(3ms);
  EXPECT_EQ(waiter.state(), "in_progress");
}

TEST_F(Waiting, AWaiterThatStopsAsItAcquiresGivesTheKeyBack) {
  rival(lock);
  const Attempt& waiter = attempt({lock});
  wire.answer_delay = 1ms;
  rival(lock, complete);
  waiter.stack->stop_waiting();
  loop.run_for(1ms);
  waiter.stack->stop_waiting();
  loop.run_due();
  EXPECT_EQ(waiter.state(), "pending");
  loop.run_for(1ms);
  EXPECT_EQ(waiter.state(), "in_progress");
  EXPECT_EQ(rival(lock), Verdict::acquired);
}

TEST_F(Waiting, AWaiterThatStopsAsItsLineBreaksUpIsStillAnswered) {
  rival(replay);
  const auto line = line_up(replay, 2);
  wire.answer_delay = 1ms;
  loop.after(1ms, [&] { line[1]->stack->stop_waiting(); });
  rival(replay, complete);
  loop.run_for(2ms);
  for (const Attempt* waiter : line) EXPECT_EQ(waiter->state(), "reply_unavailable");
}

TEST_F(Waiting, AStrayCopyOfAnEarlierLookIsNotTakenForAFreshLease) {
  rival(lock);
  const Attempt& waiter = attempt({demand("lock", Mode::lock, 2s)});
  const core::Operation stray = wire.sent.back();
  loop.skip(9s);
  ASSERT_EQ(table.apply(stray).verdict, Verdict::acquired);
  loop.skip(5s);
  loop.run_due();
  EXPECT_EQ(waiter.state(), "in_progress");
}

TEST_F(Waiting, AStoreThatFailsEndsEveryWait) {
  rival(lock);
  const auto line = line_up(lock, 3);
  wire.fault = Wire::Fault::refuses;
  loop.run_for(9s);
  for (const Attempt* waiter : line) EXPECT_EQ(waiter->state(), "store_unavailable");
}

}  // namespace
}  // namespace onceguard::runtime
