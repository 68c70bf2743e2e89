#include <future>

#include "stores/sqlite_fixture.h"

namespace onceguard::stores::sqlite {
namespace {

TEST_F(Sqlite, ABatchReadsNoMoreRepliesThanItsBudget) {
  reopen();
  std::vector<core::Operation> operations;
  for (int number = 0; number < 4; ++number) {
    store_reply(number, std::string(100'000, 'r'));
    operations.push_back(replay_claim('b', number));
  }
  operations.push_back(replay_claim('b', 4));
  std::vector<bool> deferred;
  for (const Table::Applied& applied : table->apply(operations, 150'000)) deferred.push_back(applied.deferred);
  EXPECT_EQ(deferred, (std::vector{false, false, true, true, false}));
}

// With stored replies for keys 0 to 7, of which the writer may hold one at a time.
class SqliteBacklog : public Sqlite {
 protected:
  void SetUp() override {
    now = core::wall_clock();
    reopen();
    for (int number = 0; number < 8; ++number) {
      store_reply(number, std::string(100'000, 'r'));
      repeats.push_back(replay_claim('b', number));
    }
    store = store_with(file, {}, 100'000);
  }

  std::vector<core::Operation> repeats;
  std::unique_ptr<Store> store;
};

TEST_F(SqliteBacklog, RepeatsPastTheBoundWaitForTheirTurn) {
  testing::StoreClient client{*store};
  EXPECT_THAT(client.ask_all(repeats), Each(Field(&core::Answer::verdict, replayed)));
}

TEST_F(SqliteBacklog, ALoopThatTakesNoAnswersHoldsUpOnlyLargeReplies) {
  testing::StoreClient stuck{*store};
  testing::StoreClient client{*store};
  bool taken = false;
  stuck.session().send(repeats.at(0), [&](const core::Answer& /*answer*/) { taken = true; });

  const auto answers = client.ask_all({repeats.at(1), replay_claim('b', 100)});
  EXPECT_EQ(answers.at(0).verdict, error);
  EXPECT_TRUE(answers.at(0).overloaded);
  EXPECT_FALSE(answers.at(0).in_doubt_until);
  EXPECT_EQ(answers.at(1).verdict, acquired);
  EXPECT_TRUE(client.session().reachable());
  EXPECT_EQ(client.log().count("store_down"), 0);

  stuck.await([&] { return taken; });
  EXPECT_EQ(client.ask(repeats.at(1)).verdict, replayed);
}

TEST_F(Sqlite, AFullQueueIsOverloadAndNoFaultOfTheStore) {
  const auto store = make_store(SqliteUrl{file});
  testing::StoreClient client{*store};
  const auto larger_than_the_queue = bytes_of(std::string(320 * core::mib, 'r'));
  const core::Answer answer = client.ask(then(replay_claim('a', 1), complete, larger_than_the_queue));
  EXPECT_THAT(answer.error, HasSubstr("too many operations"));
  EXPECT_TRUE(answer.overloaded);
  EXPECT_EQ(client.log().count("store_down"), 0);
}

TEST_F(Sqlite, ADiskThatHangsIsAStoreErrorAndNoOverload) {
  std::promise<void> resume;
  const auto hang = [resumed = resume.get_future().share()](const fs::path& path) {
    resumed.wait_for(30s);
    return disk_space_at(path);
  };
  const auto store = store_with(file, {.measure_disk = hang});
  testing::StoreClient client{*store};
  const core::Answer answer = client.ask(replay_claim('a', 1));
  resume.set_value();
  EXPECT_THAT(answer.error, HasSubstr("did not answer"));
  EXPECT_FALSE(answer.overloaded);
  EXPECT_TRUE(answer.in_doubt_until);
  EXPECT_EQ(client.ask_while(error, replay_claim('a', 2)).verdict, acquired);
  EXPECT_THAT(client.log().events(), ::testing::ElementsAre("store_down", "store_up"));
}

}  // namespace
}  // namespace onceguard::stores::sqlite
