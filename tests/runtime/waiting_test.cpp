#include <gmock/gmock.h>

#include "runtime/fixture.h"

namespace onceguard::runtime {
namespace {

using namespace std::chrono_literals;
using enum core::Verb;
using core::Verdict;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

class Waiting : public ::testing::Test, public Fixture {
 protected:
  std::vector<Attempt*> queue_up(const ClaimRequest& wanted, std::size_t count) {
    std::vector<Attempt*> queue(count);
    for (Attempt*& waiter : queue) waiter = &attempt({wanted});
    session.sent.clear();
    return queue;
  }

  void TearDown() override { EXPECT_EQ(session.watches, 0); }

  const ClaimRequest lock = request_for("lock", Mode::lock, 20s);
  const ClaimRequest replay = request_for("replay", Mode::replay, 20s);
};

TEST_F(Waiting, WaitersShareOneWatchDoNotPollAndAllGetTheReply) {
  other_process(replay);
  const auto queue = queue_up(replay, 50);
  EXPECT_EQ(session.watches, 1);
  loop.run_for(8s);
  EXPECT_THAT(session.take_sent(), IsEmpty());
  other_process(replay, complete, testing::bytes_of("paid"));
  for (const Attempt* waiter : queue) EXPECT_EQ(waiter->state(), "replayed");
  EXPECT_EQ(session.sent.size(), 2);
}

TEST_F(Waiting, RepeatsThatComeTogetherShareOneFetch) {
  other_process(replay);
  other_process(replay, complete, testing::bytes_of("paid"));
  session.answer_delay = 1ms;
  ClaimRequest other = replay;
  other.fingerprint.front() = 1;
  const std::array repeats{&attempt({replay}), &attempt({other}), &attempt({replay}), &attempt({replay})};
  loop.run_for(1ms);
  EXPECT_EQ(session.sent.size(), 2);
  for (const Attempt* repeat : repeats) EXPECT_EQ(repeat->state(), repeat == repeats[1] ? "mismatch" : "replayed");
}

TEST_F(Waiting, ARepeatDoesNotShareARefusalFromBeforeItCame) {
  const ClaimRequest impatient = request_for("replay", Mode::replay);
  other_process(replay);
  session.answer_delay = 1ms;
  Attempt& early = attempt({impatient});
  other_process(replay, complete, testing::bytes_of("paid"));
  Attempt& late = attempt({impatient});
  loop.run_for(2ms);
  EXPECT_EQ(early.state(), "in_progress");
  EXPECT_EQ(late.state(), "replayed");
}

TEST_F(Waiting, ALockGoesRoundInOrderAndATurnCostsTheSameHoweverManyWait) {
  other_process(lock);
  const auto queue = queue_up(lock, 100);
  other_process(lock, complete);
  for (std::size_t turn = 0; turn + 2 < queue.size(); ++turn) {
    ASSERT_EQ(queue[turn]->state(), "acquired");
    ASSERT_EQ(queue[turn + 1]->state(), "pending");
    session.sent.clear();
    settle(*queue[turn], complete);
    ASSERT_THAT(session.take_sent(), ElementsAre("complete lock", "claim lock", "claim lock"));
  }
  settle(*queue[98], complete);
  EXPECT_EQ(queue[99]->state(), "acquired");
}

TEST_F(Waiting, ANewcomerThatFindsALockFreeLeavesItToTheQueue) {
  other_process(lock);
  const auto queue = queue_up(lock, 1);
  session.lose_announcements(lock.key);
  other_process(lock, complete);
  ASSERT_EQ(queue[0]->state(), "pending");

  Attempt& newcomer = attempt({lock});
  EXPECT_EQ(queue[0]->state(), "acquired");
  EXPECT_EQ(newcomer.state(), "pending");
  settle(*queue[0], complete);
  loop.run_for(9s);
  EXPECT_EQ(newcomer.state(), "acquired");
}

TEST_F(Waiting, ADeadHoldersKeyIsLookedAtWhenItsLeaseEnds) {
  other_process(lock);
  other_process(replay);
  loop.run_for(2s);
  Attempt& for_lock = attempt({lock});
  Attempt& for_replay = attempt({replay});
  loop.run_for(7s - 1us);
  EXPECT_EQ(for_lock.state(), "pending");
  loop.run_for(1us);
  EXPECT_EQ(for_lock.state(), "acquired");
  EXPECT_EQ(for_replay.state(), "unknown");
}

TEST_F(Waiting, AWaitEndsAsInProgressAndHandsOverItsPlace) {
  Attempt& holder = attempt({lock});
  Attempt& brief = attempt({request_for("lock", Mode::lock, 2s)});
  Attempt& patient = attempt({lock});
  loop.run_for(2s - 1us);
  EXPECT_EQ(brief.state(), "pending");
  loop.run_for(1us);
  EXPECT_EQ(brief.state(), "in_progress");
  loop.run_for(15s);
  settle(holder, complete);
  EXPECT_EQ(patient.state(), "acquired");
}

TEST_F(Waiting, ASettlementBeforeTheWatchOrDuringALookIsNotMissed) {
  session.answer_delay = 10ms;
  for (const auto moment : {5ms, 15ms}) {
    ASSERT_EQ(other_process(lock), Verdict::acquired);
    Attempt& waiter = attempt({lock});
    loop.run_for(moment);
    other_process(lock, complete);
    loop.run_for(20ms);
    ASSERT_EQ(waiter.state(), "acquired");
    settle(waiter, complete);
  }
}

TEST_F(Waiting, AnOuterKeyIsRenewedDuringTheWaitForAnInnerOne) {
  Attempt& holder = attempt({lock});
  Attempt& waiter = attempt({replay, lock});
  loop.run_for(15s);
  settle(holder, complete);
  ASSERT_EQ(waiter.state(), "acquired");
  EXPECT_FALSE(waiter.stack->find_lapsed());
}

TEST_F(Waiting, AWaiterThatStopsLeavesAtOnceAndFreesItsOuterKeys) {
  other_process(lock);
  Attempt& waiter = attempt({replay, lock});
  waiter.stack->stop_waiting();
  EXPECT_EQ(waiter.state(), "pending");
  loop.run_due();
  EXPECT_EQ(waiter.state(), "in_progress");
  EXPECT_EQ(other_process(replay), Verdict::acquired);
}

TEST_F(Waiting, StoppingRulesOutAWaitThatHasNotBegun) {
  other_process(lock);
  session.answer_delay = 1ms;
  Attempt& waiter = attempt({replay, lock});
  waiter.stack->stop_waiting();
  loop.run_for(3ms);
  EXPECT_EQ(waiter.state(), "in_progress");
}

TEST_F(Waiting, AWaiterThatStopsAsItAcquiresGivesTheKeyBack) {
  other_process(lock);
  Attempt& waiter = attempt({lock});
  session.answer_delay = 1ms;
  other_process(lock, complete);
  waiter.stack->stop_waiting();
  loop.run_for(1ms);
  waiter.stack->stop_waiting();
  loop.run_due();
  EXPECT_EQ(waiter.state(), "pending");
  loop.run_for(1ms);
  EXPECT_EQ(waiter.state(), "in_progress");
  EXPECT_EQ(other_process(lock), Verdict::acquired);
}

TEST_F(Waiting, AWaiterThatStopsAsItsQueueBreaksUpIsStillAnswered) {
  other_process(replay);
  const auto queue = queue_up(replay, 2);
  session.answer_delay = 1ms;
  loop.after(1ms, [&] { queue[1]->stack->stop_waiting(); });
  other_process(replay, complete);
  loop.run_for(2ms);
  for (const Attempt* waiter : queue) EXPECT_EQ(waiter->state(), "reply_unavailable");
}

TEST_F(Waiting, AStrayCopyOfAnEarlierLookIsNotTakenForAFreshLease) {
  other_process(lock);
  Attempt& waiter = attempt({request_for("lock", Mode::lock, 2s)});
  const core::Operation stray = session.sent.back();
  loop.skip(9s);
  ASSERT_EQ(table.apply(stray).verdict, Verdict::acquired);
  loop.skip(5s);
  loop.run_due();
  EXPECT_EQ(waiter.state(), "in_progress");
}

TEST_F(Waiting, AStoreThatFailsEndsEveryWait) {
  other_process(lock);
  const auto queue = queue_up(lock, 3);
  session.fault = FaultySession::Fault::refuses;
  loop.run_for(9s);
  for (const Attempt* waiter : queue) EXPECT_EQ(waiter->state(), "store_unavailable");
}

}  // namespace
}  // namespace onceguard::runtime
