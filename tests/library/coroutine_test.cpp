#include "onceguard/beast.h"

#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/use_future.hpp>

#include "library/fixture.h"

namespace onceguard {
namespace {

namespace asio = boost::asio;
namespace web = boost::beast::http;
using asio::awaitable;
using Request = web::request<web::string_body>;
using Response = web::response<web::string_body>;
using ::testing::ElementsAre;

const std::string long_text(100, 'x');  // on the heap, so that a second destruction shows

awaitable<std::string> echo(std::string text) {
  co_await asio::post(co_await asio::this_coro::executor, asio::use_awaitable);
  co_return text;
}

struct CoroutineTest : LibraryTest {
  template <class T>
  T finish(awaitable<T> coroutine) {
    auto future = co_spawn(*context, std::move(coroutine), asio::use_future);
    context->restart();
    context->run();
    return future.get();
  }

  // Runs the coroutine until it is parked, and gives a way to cancel it.
  template <class T>
  void start(awaitable<T> coroutine) {
    co_spawn(*context, std::move(coroutine),
             bind_cancellation_slot(cancel.slot(),
                                    [this](const std::exception_ptr& thrown, const auto&...) { error = thrown; }));
    context->poll();
  }

  static awaitable<void> run_once(Guard guard, int& runs) {
    const auto result = co_await guard.async_run({"k"}, [&] { return echo(std::to_string(++runs)); });
  }

  asio::cancellation_signal cancel;
  std::exception_ptr error;
  std::optional<asio::io_context> context{std::in_place};
};

TEST_F(CoroutineTest, AnUnknownKeyIsCheckedOnTheExecutorAndASettlementIsReported) {
  const auto check = [executor = std::this_thread::get_id()](const UnknownCall& /*call*/) {
    EXPECT_EQ(std::this_thread::get_id(), executor);
    return CheckAnswer::not_done();
  };
  const Guard replay = guard(Mode::replay, {.check_unknown = check});
  replay.claim({"k"})->abandon();
  const auto result = finish(replay.async_run({"k"}, [] { return echo("ran"); }));
  EXPECT_EQ(std::pair(*result, result.settlement()), std::pair(std::string{"ran"}, SettlementState::recorded));
}

TEST_F(CoroutineTest, ABeastHandlerOfEitherKindCanTakeItsStopToken) {
  const Policy policy{store, {.guards = {{.settings = {.name = "a", .mode = Mode::lock}, .caller = "none"}}}};
  const auto blocking = [](const Request& /*request*/, const std::stop_token& stop) {
    return Response{stop.stop_possible() ? web::status::ok : web::status::gone, 11};
  };
  const auto awaitable_one = [&](Request request, std::stop_token stop) -> awaitable<Response> {
    co_return blocking(request, stop);
  };
  const Request request{web::verb::post, "/", 11};
  EXPECT_EQ(beast::guarded(policy, blocking)(request, {}).result_int(), 200U);
  EXPECT_EQ(finish(beast::guarded(policy, awaitable_one)(request, {})).result_int(), 200U);
}

TEST_F(CoroutineTest, NaturalUseIsSafeWithTemporariesInTheAwaitedExpression) {
  const auto body = [](Guard replay) -> awaitable<std::vector<std::string>> {
    const auto first = co_await replay.async_run(
        {.caller = long_text + "c", .key = {long_text + "k", 7}, .fingerprint = std::string{long_text}},
        [&](Claim& claim) { return echo(claim.fence() > 0 ? long_text : ""); });
    const auto named = [copy = long_text]() -> awaitable<std::string> { co_return copy + "!"; };
    const auto again = co_await replay.async_run(
        {.caller = long_text + "c", .key = {long_text + "k", 7}, .fingerprint = long_text}, named);
    const auto other = co_await replay.async_run({long_text + "k", std::to_string(7)}, named);
    co_return std::vector{*first, *again, *other};
  };
  EXPECT_THAT(finish(body(guard(Mode::replay))), ElementsAre(long_text, long_text, long_text + "!"));
}

TEST_F(CoroutineTest, VoidWorkPredicatesAndExceptions) {
  const Guard window = guard(Mode::window);
  const Guard replay = guard(Mode::replay);
  const auto nothing = []() -> awaitable<void> { co_return; };
  EXPECT_EQ(finish(window.async_run({"k"}, nothing, [] { return true; })).outcome(), Outcome::executed);
  EXPECT_EQ(finish(window.async_run({"k"}, nothing)).outcome(), Outcome::executed);
  EXPECT_EQ(finish(window.async_run({""}, nothing)).outcome(), Outcome::key_missing);
  EXPECT_THROW(std::ignore = finish(replay.async_run({"k"}, [&] { return window.async_run({"k"}, nothing); })),
               std::invalid_argument);

  const auto throws = []() -> awaitable<int> { co_return std::stoi(co_await echo("no number")); };
  EXPECT_THROW(std::ignore = finish(replay.async_run({"k"}, throws)), std::invalid_argument);
  EXPECT_EQ(probe(replay), Outcome::unknown);
}

TEST_F(CoroutineTest, WaitersOnSeveralThreadsNeverBlockTheHolder) {
  const Guard lock = guard(Mode::lock, {.wait = 60s});
  std::atomic<int> inside = 0;
  const auto work = [&]() -> awaitable<int> {
    ++inside;
    co_await echo("");
    co_return inside--;
  };
  std::vector<std::future<int>> turns(100);
  const auto turn = [&]() -> awaitable<int> { co_return *co_await lock.async_run({"k"}, work); };
  for (auto& future : turns) future = co_spawn(*context, turn, asio::use_future);
  {
    const std::jthread one{[&] { context->run(); }};
    const std::jthread two{[&] { context->run(); }};
  }
  for (auto& future : turns) EXPECT_EQ(future.get(), 1);
}

TEST_F(CoroutineTest, ACancelledWaitLeavesNothingBehind) {
  const Guard replay = guard(Mode::replay, {.wait = 1h});
  auto holder = replay.claim({"k"});
  int runs = 0;
  start(run_once(replay, runs));
  cancel.emit(asio::cancellation_type::terminal);
  context->run();
  holder->release();

  EXPECT_THROW(std::rethrow_exception(error), boost::system::system_error);
  EXPECT_EQ(std::pair(probe(replay), runs), std::pair(Outcome::executed, 0));
}

TEST_F(CoroutineTest, AClaimWhoseCoroutineIsDestroyedBeforeItsWorkIsFreed) {
  const Guard replay = guard(Mode::replay, {.wait = 1h});
  auto holder = replay.claim({"k"});
  int runs = 0;
  start(run_once(replay, runs));
  holder->release();
  const Guard impatient{store, {.name = "guard-1", .mode = Mode::replay}};
  EXPECT_TRUE(eventually([&] { return probe(impatient) == Outcome::in_progress; }));
  context.reset();
  EXPECT_EQ(std::pair(probe(replay), runs), std::pair(Outcome::executed, 0));
}

TEST_F(CoroutineTest, WorkThatIsCancelledLeavesItsKeyUnknown) {
  const Guard replay = guard(Mode::replay, {.wait = 1h});
  bool working = false;
  asio::steady_timer never{*context, 1h};
  const auto body = [&]() -> awaitable<void> {
    std::ignore =
        co_await replay.async_run({"k"}, [&] { return working = true, never.async_wait(asio::use_awaitable); });
  };
  start(body());
  while (!working) context->run_one();
  cancel.emit(asio::cancellation_type::terminal);
  context->run();
  EXPECT_TRUE(error);
  EXPECT_EQ(probe(replay), Outcome::unknown);
}

Request order(const std::string& key, const std::string& body = R"({"a":1,"b":2})") {
  Request request{web::verb::post, "/orders", 11, body};
  request.set("Content-Type", "application/json");
  request.set("Idempotency-Key", key);
  request.set("Onceguard-Fence", "1");
  return request;
}

Response handle(const Request& request) {
  if (request.body() == "throw") throw std::range_error{""};
  Response response{web::status::created, 11, request.body()};
  response.set("Fence", request["Onceguard-Fence"]);
  response.set("Set-Cookie", "a=1");
  return response;
}

TEST_F(CoroutineTest, BeastHandlersBlockingAndAwaitable) {
  const Policy policy{store,
                      {.guards = {{.settings = {.name = "orders", .mode = Mode::replay}, .caller = "client_ip"}}}};
  const auto blocking = beast::guarded(policy, handle);
  const auto awaiting =
      beast::guarded(policy, [](Request request) -> awaitable<Response> { co_return handle(request); });
  const auto peer = asio::ip::make_address("192.0.2.1");

  const Response first = finish(awaiting(order("k"), peer));
  const Response again = blocking(order("k", R"({"b":2, "a":1})"), asio::ip::make_address("::ffff:192.0.2.1"));
  EXPECT_EQ(first["Onceguard-Outcome"], "executed");
  EXPECT_GT(first["Fence"].size(), 10U);
  EXPECT_EQ(
      std::tuple(again.result_int(), again.body(), again["Fence"], again.count("Set-Cookie"), again["Content-Length"]),
      std::tuple(201U, first.body(), first["Fence"], 0U, "13"));
  EXPECT_EQ(finish(awaiting(order("k", "{}"), peer)).result_int(), 422U);

  EXPECT_THROW(blocking(order("blocking", "throw"), peer), std::range_error);
  EXPECT_THROW(finish(awaiting(order("awaiting", "throw"), peer)), std::range_error);
  EXPECT_EQ(blocking(order("blocking", "throw"), peer)["Onceguard-Outcome"], "unknown");
  EXPECT_EQ(blocking(order("awaiting", "throw"), peer)["Onceguard-Outcome"], "unknown");
}

TEST_F(CoroutineTest, ABeastRequestThatIsCancelledWhileItWaitsNeverRuns) {
  const Policy policy{store,
                      {.guards = {{.settings = {.name = "one", .mode = Mode::lock, .wait = 1h},
                                   .caller = "none",
                                   .key = {"header.Idempotency-Key"}}}}};
  const Guard same{store, {.name = "one", .mode = Mode::lock, .wait = 1h}};
  auto holder = same.claim({"k"});
  int runs = 0;
  const auto awaiting =
      beast::guarded(policy, [&](Request request) -> awaitable<Response> { co_return ++runs, handle(request); });
  start(awaiting(order("k"), {}));
  cancel.emit(asio::cancellation_type::terminal);
  context->run();
  holder->release();
  EXPECT_TRUE(error);
  EXPECT_EQ(std::pair(probe(same), runs), std::pair(Outcome::executed, 0));
}

}  // namespace
}  // namespace onceguard
