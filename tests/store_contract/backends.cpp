#include "store_contract/backends.h"

#include "support/redis_server.h"

namespace onceguard::stores {
namespace {

Deployment memory() { return {.url = "memory"}; }

Deployment redis() {
  const auto server = std::make_shared<testing::RedisServer>();
  // A long timeout, so that a busy machine is not taken for a store that is away.
  return {.url = server->url() + "?timeout=20s", .servers = server};
}

Deployment sqlite() {
  const auto folder = std::make_shared<testing::TemporaryFolder>();
  return {.url = "sqlite:" + (folder->path() / "keys.db").string(), .servers = folder};
}

// NOLINTNEXTLINE(concurrency-mt-unsafe): nothing changes the environment
const char* given_url() { return std::getenv("ONCEGUARD_TEST_STORE"); }

// The prefix has every character that means something to SCAN.
Deployment given() {
  static int tests = 0;
  // PostgreSQL has no prefix, so each test has a schema or a database, whose number the URL ends with.
  if (std::string_view{given_url()}.starts_with("postgresql")) return {.url = given_url() + std::to_string(++tests)};
  return {.url = std::string{given_url()} + "&prefix=[*%3F\\]" + std::to_string(++tests)};
}

}  // namespace

// A cluster is slow to form, so tests/e2e sets up each of Redis's other forms once, and runs this suite on it.
std::vector<Backend> backends() {
  if (given_url() != nullptr) return {{"given", given}};
  return {{"memory", memory}, {"sqlite", sqlite}, {"redis", redis}};
}

}  // namespace onceguard::stores
