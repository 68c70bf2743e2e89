#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "support/reserved_port.h"
#include "support/temporary_folder.h"

struct redisContext;  // NOLINT(readability-identifier-naming): hiredis's name

namespace onceguard::testing {

struct RedisReply {
  std::string text;  // of a string, a status or an error
  std::int64_t integer = 0;
  std::vector<RedisReply> elements;
  bool is_error = false;
  bool is_nil = false;
};

// A real server of the test's own, on loopback. The program is `redis-server`, or what ONCEGUARD_TEST_REDIS names.
// The kernel ends it with the thread that started it, so it cannot outlive a test that crashes.
class RedisServer : core::NonMovable {
 public:
  // Returns once the server answers. `arguments` come last, so they override: {"--appendonly", "yes"}.
  explicit RedisServer(std::vector<std::string> arguments = {});
  ~RedisServer() { kill(); }

  [[nodiscard]] std::uint16_t port() const { return port_.number(); }
  [[nodiscard]] std::string address() const { return "127.0.0.1:" + std::to_string(port()); }
  [[nodiscard]] std::string url() const { return "redis://" + address(); }

  // Blocks, and throws if no reply comes. All commands share one connection, so AUTH and SELECT last until a restart.
  RedisReply command(const std::vector<std::string>& words);

  // The number of records, without the index of unknown keys.
  std::size_t records() { return command({"KEYS", "*:*:*"}).elements.size(); }

  // A paused server accepts connections and bytes, and reads them once it is resumed.
  void pause() const;
  void resume() const;

  // As a crash would. The port stays reserved, and the folder stays as it is.
  void kill();
  void restart();

 private:
  void spawn();
  void await_ready();
  bool connect();

  std::vector<std::string> arguments_;
  TemporaryFolder folder_;
  ReservedPort port_;
  pid_t process_ = 0;
  std::shared_ptr<redisContext> connection_;
};

}  // namespace onceguard::testing
