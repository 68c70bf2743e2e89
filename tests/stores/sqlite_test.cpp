#include <gmock/gmock.h>
#include <sys/stat.h>

#include <fstream>
#include <future>
#include <numeric>
#include <sstream>

#include "stores/sqlite/sqlite_session.h"
#include "stores/sqlite/table.h"
#include "support/golden.h"
#include "support/operations.h"
#include "support/store_client.h"
#include "support/temporary_folder.h"

namespace onceguard::stores::sqlite {
namespace {

using namespace std::chrono_literals;
using enum core::Verb;
using enum core::Verdict;
using ::testing::AllOf;
using testing::bytes_of;
using testing::claim_by;
using ::testing::Each;
using ::testing::Field;
using ::testing::HasSubstr;
using testing::then;
using ::testing::ThrowsMessage;

namespace fs = std::filesystem;

std::string contents_of(const fs::path& path) {
  return (std::ostringstream{} << std::ifstream{path, std::ios::binary}.rdbuf()).str();
}

core::Operation replay_claim(char owner, int number) { return claim_by(owner, Mode::replay, std::to_string(number)); }

class StoreWithOptions final : public Store {
 public:
  StoreWithOptions(const fs::path& file, WriterOptions options) : writer{file, std::move(options)} {}

  std::unique_ptr<Session> open_session(net::EventLoop& loop, core::Log& log) override {
    return std::make_unique<SqliteSession>(writer, loop, log);
  }

  Writer writer;
};

class Sqlite : public ::testing::Test {
 protected:
  Table& reopen() {
    return table.emplace(file, 100ms, [this] { return now; }, [this](const fs::path&) { return disk; });
  }
  core::Answer ask(const core::Operation& operation) { return table->apply({&operation, 1}).front().answer; }
  [[nodiscard]] std::string query(const char* sql) const {
    return Database{file, Database::Access::write, 1s}.ask(sql);
  }
  void write(const std::string& bytes) const { std::ofstream{file, std::ios::binary} << bytes; }
  [[nodiscard]] std::string bytes() const { return contents_of(file); }
  [[nodiscard]] fs::path beside(const char* suffix) const { return file.string() + suffix; }
  [[nodiscard]] bool files_hold(std::string_view text) const {
    return (contents_of(beside("-wal")) + bytes()).find(text) != std::string::npos;
  }

  void store_reply(int number, std::string reply) {
    ASSERT_EQ(ask(replay_claim('a', number)).verdict, acquired);
    ASSERT_EQ(ask(then(replay_claim('a', number), complete, bytes_of(std::move(reply)))).verdict, ok);
  }
  void sweep_all() {
    while (table->has_expired_rows()) table->sweep();
  }

  // Leaves the files as a crash would, part of the way through a transaction that has a rollback journal.
  void crash_in_a_transaction() const {
    std::string main;
    std::string journal;
    {
      Database database{file, Database::Access::write, 1s};
      database.execute("PRAGMA journal_mode = DELETE; PRAGMA cache_size = 1; BEGIN");
      database.execute("CREATE TABLE unfinished AS SELECT zeroblob(1000000)");
      main = bytes();
      journal = contents_of(beside("-journal"));
    }
    write(main);
    std::ofstream{beside("-journal"), std::ios::binary} << journal;
  }

  void expect_refused(const char* why) const {
    const std::string before = bytes();
    EXPECT_THAT([&] { make_store(SqliteUrl{file}); },
                ThrowsMessage<std::runtime_error>(AllOf(HasSubstr(file.string()), HasSubstr(why))));
    EXPECT_TRUE(bytes() == before);
  }

  testing::TemporaryFolder folder;
  std::filesystem::path file = folder.path() / "keys.db";
  core::StoreTime now{1'800'000'600s};
  DiskSpace disk{.capacity = 4096 * core::mib, .free = 4096 * core::mib};
  std::optional<Table> table;
};

TEST_F(Sqlite, AFileOfTheReleasedSchemaOpensWhole) {
  write(testing::golden("sqlite_1.db"));
  reopen();
  core::Operation repeat = claim_by('b', Mode::replay, "replay-done");
  std::iota(repeat.fingerprint.begin(), repeat.fingerprint.end(), '\0');
  EXPECT_EQ(*ask(repeat).reply, std::string("paid\0\xff", 6));
  repeat.key = "replay-unknown";
  EXPECT_EQ(ask(repeat).verdict, unknown);
  EXPECT_EQ(ask(claim_by('b', Mode::window, "window-done")).verdict, duplicate);
  EXPECT_EQ(ask(claim_by('b', Mode::lock, "lock-running")).verdict, in_progress);
  EXPECT_EQ(ask(claim_by('b', Mode::lock, "new")).fence, 1'900'000'000'000'001U);
}

TEST_F(Sqlite, ANewFileHasTheReleasedSchema) {
  constexpr const char* layout =
      "SELECT group_concat(sql) || (SELECT * FROM pragma_application_id) || (SELECT * FROM pragma_user_version) FROM "
      "sqlite_schema";
  reopen();
  const std::string made = query(layout);
  EXPECT_EQ(query("PRAGMA journal_mode"), "wal");
  table.reset();
  write(testing::golden("sqlite_1.db"));
  EXPECT_EQ(made, query(layout));
}

TEST_F(Sqlite, FencesRiseAcrossARestartAndAClockThatIsSetBack) {
  reopen();
  const core::Operation lock = claim_by('a', Mode::lock);
  const auto before = ask(lock).fence;
  ask(then(lock, complete));
  now -= 24h;
  reopen();
  EXPECT_GT(ask(lock).fence, before);
}

TEST_F(Sqlite, ExpiredRowsGoInSmallBatchesAndTheFileLevelsOff) {
  reopen();
  std::vector<int> pages;
  for (int round = 0; round < 12; ++round, now += 2h) {
    std::vector<core::Operation> claims;
    claims.reserve(400);
    for (int i = 0; i < 400; ++i)
      claims.push_back(claim_by('a', Mode::lock, std::to_string(round) + ":" + std::to_string(i)));
    table->apply(claims);
    pages.push_back(std::stoi(query("PRAGMA page_count")));
  }
  EXPECT_LE(pages.back(), pages.at(2) + 4);
  table->sweep();
  EXPECT_EQ(query("SELECT count(*) FROM records"), "272");
}

TEST_F(Sqlite, AnIdleStoreKeepsNothingForAnExpiredKey) {
  const auto store = make_store(SqliteUrl{file});
  testing::StoreClient client{*store};
  core::Operation brief = claim_by('a', Mode::lock);
  brief.lease = 1ms;
  EXPECT_EQ(client.ask(brief).verdict, acquired);
  client.await([&] { return query("SELECT count(*) FROM records") == "0"; });
}

TEST_F(Sqlite, ARecordOfANewerFormatIsAnErrorAndIsKept) {
  reopen();
  ask(claim_by('a', Mode::lock));
  std::ignore = query("UPDATE records SET record = x'02' || record");
  const std::string planted = query("SELECT hex(record) FROM records");
  for (const auto verb : {claim, release, evict})
    EXPECT_THAT(ask(then(claim_by('a', Mode::lock), verb)).error, HasSubstr("newer format"));
  EXPECT_EQ(query("SELECT hex(record) FROM records"), planted);
  EXPECT_EQ(ask(claim_by('a', Mode::lock, "another")).verdict, acquired);
}

TEST_F(Sqlite, ANewerSchemaIsRefusedAlsoByAProcessThatHasTheFileOpen) {
  reopen();
  std::ignore = query("PRAGMA user_version = 2");
  EXPECT_THAT([&] { ask(claim_by('a', Mode::lock)); }, ThrowsMessage<Error>(HasSubstr("version 2")));
  table.reset();
  expect_refused("version 2");
}

TEST_F(Sqlite, AFileThatIsMovedWhileInUseIsAnError) {
  reopen();
  std::filesystem::rename(file, folder.path() / "moved.db");
  EXPECT_THAT([&] { ask(claim_by('a', Mode::lock)); }, ThrowsMessage<Error>(HasSubstr("moved")));
}

TEST_F(Sqlite, AnotherProgramsDatabaseIsRefused) {
  std::ignore = query("CREATE TABLE customers (name)");
  expect_refused("another program's");
}

TEST_F(Sqlite, ADamagedFileIsRefused) {
  for (const char* text : {"\n", "upstream: http://127.0.0.1:3000\n"}) {
    write(text);
    expect_refused("not a database");
  }
  const std::string whole = testing::golden("sqlite_1.db");
  write(std::string{whole}.replace(4096, 64, 64, '\xff'));
  expect_refused("damaged");
  write(whole.substr(0, whole.size() / 2));
  expect_refused("damaged");
}

TEST_F(Sqlite, ABusyFileIsAStoreErrorUntilItIsFree) {
  reopen();
  Database other{file, Database::Access::write, 1s};
  other.execute("BEGIN IMMEDIATE");
  const auto store = make_store(SqliteUrl{file});
  testing::StoreClient client{*store};
  // More than one batch, so that some time out in the queue.
  for (const core::Answer& answer : client.ask_all(std::vector(1500, claim_by('a', Mode::replay)))) {
    ASSERT_THAT(answer.error, HasSubstr(file.string()));
    ASSERT_FALSE(answer.overloaded);
    ASSERT_FALSE(answer.in_doubt_until);
  }
  EXPECT_FALSE(client.session().reachable());
  other.execute("COMMIT");
  EXPECT_EQ(client.ask_while(error, claim_by('b', Mode::replay)).verdict, acquired);
  EXPECT_THAT(client.log().events(), ::testing::ElementsAre("store_down", "store_up"));
}

TEST_F(Sqlite, AWaiterHearsOfASettlementThroughAnotherConnection) {
  const auto here = make_store(SqliteUrl{file});
  const auto there = make_store(SqliteUrl{file});
  testing::StoreClient waiter{*here};
  testing::StoreClient holder{*there};
  core::Operation waiting = claim_by('b', Mode::lock);
  waiting.will_wait = true;
  int wakes = 0;
  waiter.session().watch(waiting.key, [&] { ++wakes; });
  for (int round = 1; round <= 3; ++round) {
    ASSERT_EQ(holder.ask(claim_by('a', Mode::lock)).verdict, acquired);
    ASSERT_EQ(waiter.ask(waiting).verdict, in_progress);
    ASSERT_EQ(wakes, round);
    holder.ask(then(claim_by('a', Mode::lock), complete));
    waiter.await([&] { return wakes > round; });
  }
}

TEST_F(Sqlite, ANearlyFullDiskRefusesNewKeysFirstAndRepliesNext) {
  reopen();
  for (int number = 1; number <= 4; ++number) ask(replay_claim('a', number));
  const auto reply = bytes_of(std::string(100'000, 'r'));

  disk.free = 63 * core::mib;
  const auto applied = table->apply(std::array{replay_claim('a', 5), then(replay_claim('a', 1), complete, reply)});
  EXPECT_THAT(applied.at(0).answer.error, HasSubstr("nearly full"));
  EXPECT_FALSE(applied.at(0).answer.in_doubt_until);
  EXPECT_EQ(applied.at(1).answer.verdict, ok);

  disk.free = 16 * core::mib;
  EXPECT_THAT(ask(then(replay_claim('a', 2), complete, reply)).error, HasSubstr("nearly full"));
  EXPECT_EQ(ask(then(replay_claim('a', 2), renew)).verdict, ok);
  EXPECT_EQ(ask(then(replay_claim('a', 3), release)).verdict, ok);
  EXPECT_EQ(ask(then(replay_claim('a', 4), abandon)).verdict, ok);
  EXPECT_EQ(ask(replay_claim('b', 1)).verdict, replayed);
}

TEST_F(Sqlite, TheSpaceOfExpiredKeysIsUsedForNewOnes) {
  reopen();
  store_reply(1, std::string(2 * core::mib, 'r'));
  disk = {.capacity = 8 * core::mib, .free = core::mib};
  EXPECT_EQ(ask(replay_claim('a', 2)).verdict, error);
  now += 25h;
  store_reply(2, std::string(100'000, 'r'));
}

TEST_F(Sqlite, TheMainFileAlwaysHasSpaceForACheckpoint) {
  reopen();
  store_reply(1, std::string(core::mib, 'r'));
  EXPECT_GE(fs::file_size(file), std::stoull(query("PRAGMA page_count")) * std::stoull(query("PRAGMA page_size")));
}

TEST_F(Sqlite, TheLogStaysSmallOnASmallDisk) {
  disk = {.capacity = 8 * core::mib, .free = 4 * core::mib};
  reopen();
  for (int number = 0; number < 40; ++number) {
    store_reply(number, std::string(100'000, 'r'));
    ASSERT_LT(fs::file_size(beside("-wal")), disk.free / 3);
  }
}

TEST_F(Sqlite, ALongLogIsCheckpointedAndStartsAgain) {
  reopen();
  for (int number = 0; number < 20; ++number) store_reply(number, std::string(8 * core::mib, 'r'));
  EXPECT_LT(fs::file_size(beside("-wal")), 140 * core::mib);
}

TEST_F(Sqlite, ACrashInTheFirstTransactionLeavesANewStore) {
  crash_in_a_transaction();
  reopen();
  EXPECT_EQ(ask(replay_claim('a', 1)).verdict, acquired);
  EXPECT_FALSE(fs::exists(beside("-journal")));
}

TEST_F(Sqlite, ACrashBeforeARestoredFileHasItsLogLosesNoKey) {
  file = folder.path() / "100% odd?#.db";
  write(testing::golden("sqlite_1.db"));
  crash_in_a_transaction();
  reopen();
  EXPECT_EQ(ask(claim_by('b', Mode::window, "window-done")).verdict, duplicate);
}

TEST_F(Sqlite, AnotherProgramsJournalIsNotRolledBack) {
  std::ignore = query("CREATE TABLE customers (name)");
  crash_in_a_transaction();
  expect_refused("another program's");
  EXPECT_TRUE(fs::exists(beside("-journal")));
}

TEST_F(Sqlite, NewFilesAreForTheirOwnerAlone) {
  const mode_t usual_mask = umask(0);
  reopen();
  umask(usual_mask);
  for (const char* suffix : {"", "-wal", "-shm"}) EXPECT_EQ(fs::status(beside(suffix)).permissions(), fs::perms{0600});
}

TEST_F(Sqlite, AFileThatWasMadeForAGroupStaysSo) {
  write("");
  fs::permissions(file, fs::perms{0660});
  reopen();
  for (const char* suffix : {"", "-wal", "-shm"}) EXPECT_EQ(fs::status(beside(suffix)).permissions(), fs::perms{0660});
}

TEST_F(Sqlite, APathThatCannotHoldAFileIsNamedAsTheCause) {
  write("");
  const auto expect_cause = [](const fs::path& path, const char* cause) {
    EXPECT_THAT([&] { make_store(SqliteUrl{path}); }, ThrowsMessage<std::runtime_error>(HasSubstr(cause)));
  };
  expect_cause(folder.path() / "missing/keys.db", "missing does not exist");
  expect_cause(file / "keys.db", "keys.db is not a folder");
  expect_cause(folder.path(), "it is a folder");
}

TEST_F(Sqlite, ExpiredRepliesLeaveBothFiles) {
  reopen();
  store_reply(1, "first secret");
  store_reply(2, std::string(100'000, ' ') + "second secret");
  ASSERT_TRUE(table->truncate_log());
  store_reply(3, "third secret");
  now += 12h;
  store_reply(4, "still live");
  ASSERT_TRUE(files_hold("secret"));
  now += 13h;
  sweep_all();
  ASSERT_TRUE(table->truncate_log());
  EXPECT_FALSE(files_hold("secret"));
  EXPECT_EQ(*ask(replay_claim('b', 4)).reply, "still live");
}

TEST_F(Sqlite, AnIdleStoreErasesAnExpiredReplyByItself) {
  StoreWithOptions store{file, {.truncate_interval = 1ms}};
  testing::StoreClient client{store};
  core::Operation brief = replay_claim('a', 1);
  brief.ttl = 1ms;
  ASSERT_EQ(client.ask(brief).verdict, acquired);
  ASSERT_EQ(client.ask(then(brief, complete, bytes_of("secret"))).verdict, ok);
  client.await([&] { return !files_hold("secret"); });
}

TEST_F(Sqlite, NoCheckpointRunsWhileAnotherConnectionWrites) {
  reopen();
  store_reply(1, "only in the log");
  Database other{file, Database::Access::write, 1s};
  other.execute("BEGIN IMMEDIATE");
  EXPECT_THROW(table->truncate_log(), Error);
  EXPECT_EQ(bytes().find("only in the log"), std::string::npos);
  other.execute("COMMIT");
  EXPECT_TRUE(table->truncate_log());
  EXPECT_NE(bytes().find("only in the log"), std::string::npos);
}

TEST_F(Sqlite, WritersThatCheckpointAllTheTimeLoseNoCommit) {
  constexpr int keys_each = 150;
  const auto write_keys = [&](int first) {
    Table own{file, 30s, core::wall_clock};
    for (int number = first; number < first + keys_each; ++number) {
      own.apply(std::array{replay_claim('a', number)});
      own.truncate_log();
    }
  };
  auto other = std::async(std::launch::async, write_keys, keys_each);
  write_keys(0);
  other.get();
  EXPECT_EQ(query("SELECT count(*) FROM records"), std::to_string(2 * keys_each));
  EXPECT_EQ(query("PRAGMA integrity_check"), "ok");
}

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
    store.emplace(file, WriterOptions{.max_reply_bytes = 100'000});
  }

  std::vector<core::Operation> repeats;
  std::optional<StoreWithOptions> store;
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
  StoreWithOptions store{file, {.measure_disk = hang}};
  testing::StoreClient client{store};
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
