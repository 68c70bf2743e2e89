#include <atomic>
#include <limits>

#include "core/digest.h"
#include "library/fixture.h"
#include "support/golden.h"
#include "support/redis_server.h"

namespace onceguard {
namespace {

struct Point {
  int x = 0;
};

}  // namespace

template <>
struct Codec<Point> {
  static std::string encode(const Point& point) {
    return point.x < 0 ? throw std::range_error{"x"} : std::to_string(point.x);
  }
  static std::optional<Point> decode(std::string_view bytes) { return Point{std::stoi(std::string{bytes})}; }
};

namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::ThrowsMessage;

struct GuardTest : LibraryTest {
  template <class T>
  void expect_replayed(const T& value) {
    const Guard replay = guard(Mode::replay);
    EXPECT_EQ(*replay.run({"k"}, [&] { return value; }), value);
    const auto again = replay.run({"k"}, [] { return T{}; });
    EXPECT_EQ(again.outcome(), Outcome::replayed);
    EXPECT_EQ(*again, value);
  }
};

TEST_F(GuardTest, ABadUrlOrSettingFailsWhenItIsMadeAndIsNamed) {
  EXPECT_THAT([] { open_store("redis://:hunter2@host:port"); },
              ThrowsMessage<std::invalid_argument>(::testing::AllOf(HasSubstr("store: "), Not(HasSubstr("hunter2")))));
  const std::vector<std::pair<GuardSettings, const char*>> cases{
      {{.mode = Mode::lock}, "name: "},
      {{.name = "a:b", .mode = Mode::lock}, "name: "},
      {{.name = "a"}, "mode: "},
      {{.name = "a", .mode = Mode::lock, .ttl = 1s}, "ttl: "},
      {{.name = "a", .mode = Mode::window, .ttl = 0s}, "ttl: "},
      {{.name = "a", .mode = Mode::lock, .lease = 1ms}, "lease: "},
      {{.name = "a", .mode = Mode::lock, .max_hold = std::chrono::milliseconds::max()}, "max_hold: "},
      {{.name = "a", .mode = Mode::lock, .wait = -1s}, "wait: "},
      {{.name = "a", .mode = Mode::window, .on_unknown = OnUnknown::retry}, "on_unknown: "},
      {{.name = "a", .mode = Mode::lock, .release_on_exception = true}, "release_on_exception: "},
      {{.name = "a", .mode = Mode::replay, .reply_limit = 1 << 30}, "reply_limit: "}};
  for (const auto& bad : cases) {
    EXPECT_THAT([&] { Guard(store, bad.first); }, ThrowsMessage<std::invalid_argument>(HasSubstr(bad.second)));
  }
  EXPECT_THROW(Guard(nullptr, {.name = "a", .mode = Mode::lock}), std::invalid_argument);
}

TEST_F(GuardTest, ARefusalIsAValueWithTheMessageAndTheTimeToRetryAfter) {
  const Guard window = guard(Mode::window, {.ttl = 60s, .message = "重复提交"});
  const auto first = window.run({"k"}, [] { return 1; });
  const auto repeat = window.run({"k"}, [] { return 2; });

  EXPECT_FALSE(repeat);
  EXPECT_EQ(repeat.message(), "重复提交");
  EXPECT_THAT(repeat.retry_after(), ::testing::AllOf(::testing::Gt(30s), ::testing::Le(60s)));
  EXPECT_EQ(repeat.key_id(), first.key_id());
  EXPECT_THAT([&] { *repeat; }, ThrowsMessage<std::runtime_error>("duplicate: 重复提交"));
  EXPECT_THAT(heard(), ElementsAre("executed", "duplicate"));
}

TEST_F(GuardTest, ClaimsAreNotReentrantAndARefusalFreesNothing) {
  const Guard lock = guard(Mode::lock);
  EXPECT_THAT(*lock.run({"k"}, [&] { return std::vector{probe(lock), probe(lock), probe(lock, "other")}; }),
              ElementsAre(Outcome::in_progress, Outcome::in_progress, Outcome::executed));
  EXPECT_EQ(probe(lock), Outcome::executed);
}

TEST_F(GuardTest, APartIsItsTextWhateverItsType) {
  enum class Shop : std::uint8_t { north = 42 };
  const Guard lock = guard(Mode::lock);
  const auto id = [&](Key&& key) { return lock.claim(Key{key}).key_id(); };
  const std::vector<std::string> same{id(42),
                                      id(42ULL),
                                      id(std::string{"42"}),
                                      id(std::optional{42}),
                                      id(Shop::north),
                                      id(std::vector{std::byte{'4'}, std::byte{'2'}})};
  EXPECT_THAT(same, ::testing::Each(id("42")));
  EXPECT_EQ(id(std::numeric_limits<std::int64_t>::min()), id("-9223372036854775808"));
  EXPECT_EQ(id(std::numeric_limits<std::uint64_t>::max()), id("18446744073709551615"));
  EXPECT_NE(id({"a:b", "c"}), id({"a", "b:c"}));
  EXPECT_NE(id({"a", "b"}), lock.claim({.caller = "a", .key = {"b"}}).key_id());
  EXPECT_EQ(lock.claim({.caller = "a"}).key_id(), core::key_id("guard-1", {.text = "a"}, std::array{std::string{}}));
}

TEST_F(GuardTest, AnEmptyPartIsMissingAndNeverASharedKey) {
  const Guard strict = guard(Mode::window);
  const char* const null = nullptr;
  EXPECT_EQ(strict.claim({"a", std::string{}}).message(), "Part 2 of the key is missing or empty.");
  EXPECT_EQ(strict.run({std::optional<int>{}}, [] {}).outcome(), Outcome::key_missing);
  EXPECT_EQ(strict.run({null}, [] {}).outcome(), Outcome::key_missing);
  EXPECT_EQ(strict.run({.caller = "", .key = {1}}, [] {}).outcome(), Outcome::key_missing);
  EXPECT_EQ(strict.run({0}, [] {}).outcome(), Outcome::executed);

  const Guard lenient = guard(Mode::window, {.on_missing = OnMissing::pass});
  for (int i = 0; i < 2; ++i) {
    const auto result = lenient.run({""}, [](Claim& claim) { return claim.fence(); });
    EXPECT_EQ(std::pair(result.outcome(), *result), std::pair(Outcome::unguarded, std::uint64_t{0}));
  }
}

TEST_F(GuardTest, BuiltInValuesAreReplayedExactly) {
  expect_replayed(std::string{"a\0b", 3});
  expect_replayed(std::vector<std::uint8_t>{0, 255});
  expect_replayed(std::vector<std::byte>{});
  expect_replayed(true);
  expect_replayed('x');
  expect_replayed(std::numeric_limits<std::int64_t>::min());
  expect_replayed(0.1 + 0.2);
  expect_replayed(-std::numeric_limits<float>::infinity());

  int runs = 0;
  const Guard replay = guard(Mode::replay);
  EXPECT_TRUE(replay.run({"k"}, [&] { ++runs; }) && replay.run({"k"}, [&] { ++runs; }));
  EXPECT_EQ(runs, 1);
}

TEST_F(GuardTest, AStoredValueThatNoLongerDecodesIsNeverASecondRun) {
  const Guard replay = guard(Mode::replay);
  EXPECT_TRUE(replay.run({"text"}, [] { return std::string{"abc"}; }) && replay.run({"number"}, [] { return 70'000; }));
  EXPECT_EQ(replay.run({"text"}, [] { return 1; }).outcome(), Outcome::reply_unavailable);
  EXPECT_EQ(replay.run({"text"}, [] { return Point{}; }).outcome(), Outcome::reply_unavailable);
  EXPECT_EQ(replay.run({"number"}, [] { return short{}; }).outcome(), Outcome::reply_unavailable);
  EXPECT_EQ(replay.run({"number"}, [] { return Point{}; })->x, 70'000);
}

TEST_F(GuardTest, AValueThatCannotBeStoredStillReachesItsCaller) {
  const Guard replay = guard(Mode::replay, {.reply_limit = 3});
  EXPECT_EQ(replay.run({"throws"}, [] { return Point{-1}; })->x, -1);
  EXPECT_EQ(*replay.run({"large"}, [] { return 1234; }), 1234);
  EXPECT_EQ(probe(replay, "throws"), Outcome::reply_unavailable);
  EXPECT_EQ(probe(replay, "large"), Outcome::reply_unavailable);
  EXPECT_THAT(heard(), Contains("reply_not_stored").Times(2));
}

TEST_F(GuardTest, OnlyReplayNeedsACodec) {
  const auto work = [] { return std::make_unique<int>(7); };
  EXPECT_EQ(**guard(Mode::window).run({"k"}, work), 7);
  const Guard replay = guard(Mode::replay);
  EXPECT_THAT([&] { return replay.run({"k"}, work); }, ThrowsMessage<std::invalid_argument>(HasSubstr("Codec")));
  EXPECT_EQ(probe(replay), Outcome::executed);
}

TEST_F(GuardTest, AnotherFingerprintIsAMismatch) {
  const Guard replay = guard(Mode::replay);
  const auto pay = [&](std::optional<int> cents) {
    return replay.run({.key = {"k"}, .fingerprint = {cents, "EUR"}}, [] {}).outcome();
  };
  EXPECT_THAT((std::vector{pay({}), pay(5), pay({})}),
              ElementsAre(Outcome::executed, Outcome::mismatch, Outcome::replayed));
}

TEST_F(GuardTest, APredicateNamesTheValuesThatMeanNotDone) {
  const Guard replay = guard(Mode::replay, {.release_on_exception = true});
  const auto failed = [](int code) { return code != 200; };
  EXPECT_EQ(*replay.run({"k"}, [] { return 500; }, failed), 500);
  EXPECT_EQ(*replay.run({"k"}, [] { return 200; }, failed), 200);
  EXPECT_EQ(*replay.run({"k"}, [] { return 201; }, failed), 200);

  EXPECT_THROW(std::ignore = replay.run(
                   {"other"}, [] { return 200; }, [](int) -> bool { throw std::range_error{""}; }),
               std::range_error);
  EXPECT_EQ(probe(replay, "other"), Outcome::unknown);
}

TEST_F(GuardTest, AnExceptionPassesThroughAndCountsAsADroppedClaim) {
  const std::vector<std::pair<Guard, Outcome>> cases{
      {guard(Mode::lock), Outcome::executed},
      {guard(Mode::window), Outcome::duplicate},
      {guard(Mode::replay), Outcome::unknown},
      {guard(Mode::replay, {.on_unknown = OnUnknown::retry}), Outcome::executed},
      {guard(Mode::window, {.release_on_exception = true}), Outcome::executed},
      {guard(Mode::replay, {.release_on_exception = true}), Outcome::executed}};
  for (const auto& each : cases) {
    EXPECT_THAT([&] { return each.first.run({"k"}, [] { throw std::range_error{"mine"}; }); },
                ThrowsMessage<std::range_error>("mine"));
    EXPECT_EQ(probe(each.first), each.second);
    EXPECT_TRUE(each.first.claim({"dropped"}));
    EXPECT_EQ(probe(each.first, "dropped"), each.second);
  }
}

TEST_F(GuardTest, AGuardThatOnlyWatchesRunsEverythingAndTellsWhatItWouldHaveGiven) {
  const Guard watching = guard(Mode::replay, {.wait = 1h, .enforce = false});
  const auto inner = [&] { return *watching.run({"k"}, [] { return 1; }); };
  EXPECT_EQ(*watching.run({"k"}, inner), 1);
  const auto again = watching.run({"k"}, [] { return 2; });
  EXPECT_EQ(std::pair(again.outcome(), *again), std::pair(Outcome::unguarded, 2));
  EXPECT_EQ(probe(watching, ""), Outcome::unguarded);
  EXPECT_THAT(heard(), ElementsAre("executed", "in_progress", "replayed", "key_missing"));
}

TEST_F(GuardTest, AnObserverThatThrowsChangesNothing) {
  store = open_store("memory", [](const LogLine&) { throw std::range_error{""}; });
  const Guard window = guard(Mode::window);
  EXPECT_TRUE(window.run({"k"}, [] {}));
  EXPECT_EQ(probe(window), Outcome::duplicate);
}

TEST_F(GuardTest, AStoreThatIsDownIsAnOutcome) {
  testing::RedisServer redis;
  store = open(redis.url() + "?timeout=200ms");
  redis.pause();
  const auto refused = guard(Mode::lock).run({"k"}, [] {});
  EXPECT_EQ(std::pair(refused.outcome(), refused.retry_after()), std::pair(Outcome::store_unavailable, 1000ms));
  redis.kill();
  EXPECT_EQ(guard(Mode::lock, {.on_store_error = OnStoreError::pass}).run({"k"}, [] {}).outcome(), Outcome::unguarded);
  redis.restart();
  EXPECT_TRUE(eventually([lock = guard(Mode::lock)] { return probe(lock) == Outcome::executed; }));
}

TEST_F(GuardTest, ValuesAreStoredInTheirReleasedFormat) {
  testing::RedisServer redis;
  store = open(redis.url() + "?timeout=10s");
  const Guard replay = guard(Mode::replay);
  const auto stored = [&](const auto& result) {
    return redis.command({"GETRANGE", "onceguard:" + result.key_id(), "93", "-1"}).text + '\n';
  };
  std::string all = stored(replay.run({1}, [] {}));
  all += stored(replay.run({2}, [] { return std::string{"收据 7"}; }));
  all += stored(replay.run({3}, [] { return -42; }));
  all += stored(replay.run({4}, [] { return 1.5e300; }));
  all += stored(replay.run({5}, [] { return true; }));
  EXPECT_EQ(all, testing::golden("values-v1.txt"));
}

TEST_F(GuardTest, ThreadsTakeTurnsAtALockAndShareOneReplay) {
  testing::RedisServer redis;
  for (const std::string& url : {std::string{"memory"}, redis.url() + "?timeout=10s"}) {
    store = open(url);
    const Guard lock = guard(Mode::lock, {.wait = 60s});
    const Guard replay = guard(Mode::replay, {.wait = 60s});
    std::atomic<int> inside = 0;
    std::atomic<int> runs = 0;
    std::vector<std::jthread> threads(8);
    for (std::jthread& thread : threads) {
      thread = std::jthread{[&] {
        for (int key = 0; key < 50; ++key) {
          EXPECT_EQ(*lock.run({"k"}, [&] { return ++inside, std::this_thread::yield(), inside--; }), 1);
          EXPECT_EQ(*replay.run({key}, [&] { return ++runs, key; }), key);
        }
      }};
    }
    threads.clear();
    EXPECT_EQ(runs, 50);
  }
}

}  // namespace
}  // namespace onceguard
