// Callbacks, watches, and sessions that meet.
#include <algorithm>
#include <latch>
#include <thread>

#include "store_contract/contract.h"

namespace onceguard::stores {
namespace {

using enum core::Verb;
using enum core::Verdict;
using core::Operation;
using testing::claim_by;
using testing::StoreClient;
using testing::then;

// Counts the wakes of a watch that is in force.
class Watch : core::NonMovable {
 public:
  Watch(StoreClient& client, std::string key) : client_{client}, key_{std::move(key)} {
    client_.session().watch(key_, [this] { ++wakes_; });
    client_.await([this] { return wakes_ > 0; });
    wakes_ = 0;
  }
  ~Watch() { client_.session().unwatch(key_); }

  [[nodiscard]] int wakes() const { return wakes_; }

 private:
  StoreClient& client_;
  std::string key_;
  int wakes_ = 0;
};

Operation waiting(Operation operation) {
  operation.will_wait = true;
  return operation;
}

// Returns once an announcement made now has reached `waiter`, and so all those that were made before.
void await_announcements(StoreClient& holder, StoreClient& waiter) {
  const Operation own = claim_by('a', Mode::lock, "guard:marker");
  const Watch watch{waiter, own.key};
  holder.ask(own);
  waiter.ask(waiting(claim_by('b', Mode::lock, own.key)));
  holder.ask(then(own, release));
  waiter.await([&] { return watch.wakes() > 0; });
}

TEST_P(Contract, CallbacksNeverRunInsideTheirCall) {
  int answers = 0;
  int wakes = 0;
  client.session().send(claim_by('a', Mode::lock), [&](const core::Answer&) { ++answers; });
  client.session().watch("guard:key", [&] { ++wakes; });
  EXPECT_EQ(answers + wakes, 0);
  client.await([&] { return answers > 0 && wakes > 0; });
  EXPECT_EQ(answers, 1);
}

TEST_P(Contract, ADestroyedSessionCallsNothing) {
  int calls = 0;
  auto session = store->open_session(client.loop(), client.log());
  session->send(claim_by('a', Mode::lock, "guard:other"), [&](const core::Answer&) { ++calls; });
  session->watch("guard:other", [&] { ++calls; });
  session.reset();
  EXPECT_EQ(verdict(claim_by('a', Mode::lock)), acquired);
  EXPECT_EQ(calls, 0);
}

TEST_P(Contract, EachOfManyOperationsGetsItsOwnAnswer) {
  std::vector<Operation> claims;
  std::vector<Operation> completions;
  for (int i = 0; i < 500; ++i) {
    claims.push_back(claim_by('a', Mode::replay, "guard:" + std::to_string(i)));
    completions.push_back(then(claims.back(), complete, testing::bytes_of(claims.back().key)));
  }
  client.ask_all(claims);
  client.ask_all(completions);
  const auto answers = client.ask_all(claims);
  for (std::size_t i = 0; i < claims.size(); ++i) {
    ASSERT_EQ(answers[i].verdict, replayed);
    EXPECT_EQ(*answers[i].reply, claims[i].key);
  }
}

TEST_P(Contract, ASettlementWakesTheWaitersOfEverySession) {
  StoreClient one{*store};
  StoreClient two{*store};
  int number = 0;
  for (const Mode mode : {Mode::lock, Mode::window, Mode::replay}) {
    for (const auto verb : {complete, release, abandon}) {
      if (mode == Mode::lock && verb == abandon) continue;  // that settles nothing
      const Operation own = claim_by('a', mode, "guard:" + std::to_string(++number));
      const Watch first{one, own.key};
      const Watch second{two, own.key};
      ASSERT_EQ(verdict(own), acquired);
      ASSERT_EQ(one.ask(waiting(claim_by('b', mode, own.key))).verdict, in_progress);
      ASSERT_EQ(verdict(then(own, renew)), ok);
      ASSERT_EQ(verdict(then(own, verb)), ok);
      one.await([&] { return first.wakes() > 0; });
      two.await([&] { return second.wakes() > 0; });
    }
  }
}

TEST_P(Contract, AWatchIsNotWokenByOtherKeysOrByARenewal) {
  StoreClient waiter{*store};
  const Operation own = claim_by('a', Mode::lock);
  ASSERT_EQ(verdict(own), acquired);
  ASSERT_EQ(waiter.ask(waiting(claim_by('b', Mode::lock))).verdict, in_progress);
  const Watch watch{waiter, own.key};
  ASSERT_EQ(verdict(then(own, renew)), ok);
  await_announcements(client, waiter);
  EXPECT_EQ(watch.wakes(), 0);
}

TEST_P(Contract, AWatchThatEndedIsNotWoken) {
  StoreClient waiter{*store};
  const Operation own = claim_by('a', Mode::lock);
  const Watch watch{waiter, own.key};
  ASSERT_EQ(verdict(own), acquired);
  ASSERT_EQ(waiter.ask(waiting(claim_by('b', Mode::lock))).verdict, in_progress);
  ASSERT_EQ(verdict(then(own, release)), ok);
  const int before = watch.wakes();
  waiter.session().unwatch(own.key);
  await_announcements(client, waiter);
  EXPECT_EQ(watch.wakes(), before);
}

TEST_P(Contract, AWakeMayEndItsOwnWatch) {
  std::string woken;
  client.session().watch("guard:key", [&, key = std::string{"guard:key"}] {
    client.session().unwatch(key);
    woken = key;
  });
  client.await([&] { return !woken.empty(); });
  EXPECT_EQ(woken, "guard:key");
}

TEST_P(Contract, OfSimultaneousClaimsExactlyOneAcquires) {
  constexpr char threads = 6;
  constexpr std::size_t keys = 300;
  std::array<std::vector<core::Answer>, threads> answers;
  std::latch connected{threads};
  const auto contend = [&](char owner) {
    std::vector<Operation> claims;
    claims.reserve(keys);
    for (std::size_t i = 0; i < keys; ++i) {
      claims.push_back(claim_by(owner, static_cast<Mode>(1 + i % 3), "guard:" + std::to_string(i)));
    }
    StoreClient own{*store};
    own.ask(then(claims.front(), renew));
    connected.arrive_and_wait();
    answers.at(static_cast<std::size_t>(owner)) = own.ask_all(claims);
  };
  {
    std::vector<std::jthread> running;
    running.reserve(threads);
    for (char owner = 0; owner < threads; ++owner) running.emplace_back(contend, owner);
  }
  for (std::size_t i = 0; i < keys; ++i) {
    const auto verdict_of = [i](const auto& of_thread) { return of_thread.at(i).verdict; };
    EXPECT_EQ(std::ranges::count(answers, acquired, verdict_of), 1) << i;
    EXPECT_EQ(std::ranges::count(answers, in_progress, verdict_of), threads - 1) << i;
  }
}

TEST_P(Contract, ThreadsThatWaitForALockTakeItInTheOrderOfTheirFences) {
  constexpr char threads = 4;
  constexpr int turns = 25;
  std::mutex mutex;
  std::vector<std::uint64_t> fences;  // each twice: as its turn begins, and as it ends
  const auto note = [&](std::uint64_t fence) {
    const std::scoped_lock lock{mutex};
    fences.push_back(fence);
  };
  const auto take_turns = [&](char owner) {
    StoreClient own{*store};
    Operation mine = waiting(claim_by(owner, Mode::lock));
    const Watch watch{own, mine.key};
    while (mine.owner.back() < turns) {
      const int wakes = watch.wakes();
      const auto answer = own.ask(mine);
      if (answer.verdict != acquired) {
        own.await([&] { return watch.wakes() > wakes; });
        continue;
      }
      note(answer.fence);
      own.ask(then(mine, renew));
      note(answer.fence);
      own.ask(then(mine, complete));
      ++mine.owner.back();
    }
  };
  {
    std::vector<std::jthread> running;
    running.reserve(threads);
    for (char owner = 0; owner < threads; ++owner) running.emplace_back(take_turns, owner);
  }
  EXPECT_TRUE(std::ranges::is_sorted(fences));
  EXPECT_EQ(std::ranges::unique(fences).begin() - fences.begin(), threads * turns);
}

}  // namespace
}  // namespace onceguard::stores
