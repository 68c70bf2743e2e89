#pragma once

// What an operator does with a store, from code.

#include "onceguard/adapter.h"
#include "onceguard/guard.h"

namespace onceguard {

enum class KeyState : std::uint8_t { running = 1, done = 2, unknown = 3 };

/// A key as it was when it was read.
struct KeyInfo {
  std::string id;
  std::string guard;
  Mode mode = Mode::lock;
  KeyState state = KeyState::running;
  std::uint64_t fence = 0;

  /// By the store's clock.
  std::chrono::system_clock::time_point began;
  std::chrono::system_clock::time_point expires;

  /// A JSON object, for the key of an HttpGuard that has a `label`.
  std::string label;
};

/// What is left empty matches any key.
struct KeyFilter {
  std::string guard{};
  std::optional<KeyState> state{};

  /// The most keys to return.
  std::size_t limit = 1000;
};

/// Any thread may use one, but not from an observer or a stop callback. Each call blocks. It throws std::runtime_error
/// if the store fails, and a change may then have been made all the same.
class ONCEGUARD_API StoreAdmin {
 public:
  explicit StoreAdmin(Store store);

  /// In no order. Unknown keys are usually found at once; for any others it reads the whole store.
  [[nodiscard]] std::vector<KeyInfo> list(const KeyFilter& filter = {}) const;

  /// Empty if the key is free. Throws std::invalid_argument if `id` is not a key's id.
  [[nodiscard]] std::optional<KeyInfo> inspect(std::string_view id) const;

  /// Frees the key, so that its next call runs. False, with no change, unless its state and its fence are still as
  /// seen.
  [[nodiscard]] bool release(const KeyInfo& seen) const;

  /// Gives an unknown replay key the value for its repeats, or corrects that of a done one. The value must have the
  /// type that the work returns. It returns as release() does, and throws std::invalid_argument for any other key.
  template <class T>
  [[nodiscard]] bool resolve(const KeyInfo& seen, const T& value) const {
    return resolve_with_bytes(seen, detail::encoded(value));
  }

  /// The same, for work that returns `void`.
  [[nodiscard]] bool resolve(const KeyInfo& seen) const { return resolve_with_bytes(seen, {}); }

  /// The same, for the key of an HttpGuard. Throws std::invalid_argument for a reply that cannot be replayed.
  [[nodiscard]] bool resolve(const KeyInfo& seen, const adapter::Reply& reply) const;

  /// The gateway's metrics of guards, claims and the store, in Prometheus's text format. From its first call on, the
  /// store is probed and its unknown keys are counted in the background.
  [[nodiscard]] std::string metrics() const;

 private:
  [[nodiscard]] bool resolve_with_bytes(const KeyInfo& seen, std::string_view bytes) const;

  Store store_;
};

}  // namespace onceguard
