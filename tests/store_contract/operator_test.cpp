// An operator's transitions, and the scan.
#include <gmock/gmock.h>

#include <set>

#include "store_contract/contract.h"

namespace onceguard::stores {
namespace {

using namespace std::chrono_literals;
using enum core::Verb;
using enum core::Verdict;
using testing::bytes_of;
using testing::claim_by;
using testing::then;

const core::Operation first = claim_by('a', Mode::replay);
const core::Operation second = claim_by('b', Mode::replay);
const core::Operation look{.verb = inspect, .key = first.key};

core::Operation by_operator(core::Verb verb, const core::Operation& claim, core::SharedBytes reply = nullptr) {
  return {.verb = verb, .key = claim.key, .owner = claim.owner, .reply = std::move(reply)};
}

Page scan(testing::StoreClient& client, const std::string& prefix, const std::string& cursor) {
  std::optional<Page> page;
  client.session().scan(prefix, cursor, [&](Page given) { page = std::move(given); });
  client.await([&] { return page.has_value(); });
  return *page;
}

TEST_P(Contract, InspectingShowsAKeyAndChangesNothing) {
  EXPECT_EQ(verdict(look), lost);
  const auto fence = ask(first).fence;
  const core::Snapshot seen = *ask(look).snapshot;
  EXPECT_EQ(std::tuple(seen.mode, seen.state, seen.owner, seen.fence),
            std::tuple(Mode::replay, core::State::running, first.owner, fence));
  EXPECT_EQ(seen.fingerprint, first.fingerprint);
  EXPECT_EQ(seen.expires - seen.began, first.lease + first.ttl);
  EXPECT_EQ(verdict(then(first, complete)), ok);
  EXPECT_EQ(ask(look).snapshot->state, core::State::done);
}

TEST_P(Contract, EvictingFreesAKeyInAnyStateButNeverItsSuccessor) {
  for (const auto verb : {renew, complete, abandon}) {
    ASSERT_EQ(verdict(first), acquired);
    ASSERT_EQ(verdict(then(first, verb)), ok);
    EXPECT_EQ(verdict(by_operator(evict, first)), ok);
    EXPECT_EQ(verdict(second), acquired);
    EXPECT_EQ(verdict(by_operator(evict, first)), lost);
    EXPECT_EQ(verdict(then(first, complete)), lost);
    EXPECT_EQ(verdict(then(second, release)), ok);
  }
}

TEST_P(Contract, OnlyAnUnknownKeyIsResolvedAndItsLateOwnerCannotUndoThat) {
  const core::Operation resolution = by_operator(resolve, first, bytes_of("true reply"));
  ASSERT_EQ(verdict(first), acquired);
  EXPECT_EQ(verdict(resolution), lost);

  core::Operation lapsing = then(first, renew);
  lapsing.lease = 1ms;
  ASSERT_EQ(verdict(lapsing), ok);
  ASSERT_EQ(client.ask_while(in_progress, second).verdict, unknown);
  EXPECT_EQ(ask(look).snapshot->state, core::State::unknown);
  EXPECT_EQ(verdict(resolution), ok);

  EXPECT_EQ(verdict(by_operator(resolve, first, bytes_of("another"))), lost);
  EXPECT_EQ(verdict(then(first, release)), lost);
  ask(then(first, complete, bytes_of("late reply")));
  EXPECT_EQ(*ask(second).reply, "true reply");
}

TEST_P(Contract, AScanFindsEveryKeyOfAGuardInBoundedSteps) {
  std::vector<core::Operation> claims{claim_by('a', Mode::lock, "guard2:x"), claim_by('a', Mode::lock, "a:x")};
  std::set<std::string> expected;
  for (int i = 0; i < 2500; ++i)
    claims.push_back(claim_by('a', Mode::lock, *expected.insert("guard:" + std::to_string(i)).first));
  client.ask_all(claims);

  std::set<std::string> found;
  for (std::optional<std::string> cursor = ""; cursor;) {
    const Page page = scan(client, "guard:", *cursor);
    ASSERT_EQ(page.error, "");
    EXPECT_LT(page.keys.size(), 2 * scan_step);
    found.insert(page.keys.begin(), page.keys.end());
    cursor = page.next;
  }
  EXPECT_EQ(found, expected);
  EXPECT_TRUE(scan(client, "guard:", "nonsense").bad_cursor);
  EXPECT_TRUE(client.session().reachable());
}

}  // namespace
}  // namespace onceguard::stores
