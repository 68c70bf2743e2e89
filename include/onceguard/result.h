#pragma once

#include <chrono>
#include <stdexcept>
#include <string>
#include <utility>

#include "onceguard/basics.h"

namespace onceguard {
class Claim;

namespace detail {

struct Nothing {};

template <class T>
concept Byte = sizeof(T) == 1 && !std::same_as<T, bool> && (std::integral<T> || std::same_as<T, std::byte>);

template <class Returned, class R>
struct TypedCall;

struct Status {
  Outcome outcome = Outcome::store_unavailable;
  std::string message{};
  std::chrono::milliseconds retry_after{};
  std::string key_id{};
  std::string stored{};
  SettlementState settlement = SettlementState::none;
};

template <bool HoldsClaim>
class WithOutcome {
 public:
  /// What became of the call.
  [[nodiscard]] Outcome outcome() const { return status_.outcome; }

 protected:
  Status status_;
};

template <>
class WithOutcome<true> {
 public:
  [[nodiscard]] Outcome outcome() const& { return status_.outcome; }

  [[nodiscard,
    deprecated("onceguard: this drops the claim before the work; write `auto claim = guard.claim(key)` first")]]
  Outcome outcome() const&& {
    return status_.outcome;
  }

 protected:
  Status status_;
};

}  // namespace detail

/// The work's value, or the outcome that says why there is none. `T` may be `void`.
template <class T>
class [[nodiscard]] Result : public detail::WithOutcome<std::same_as<T, Claim>> {
  using detail::WithOutcome<std::same_as<T, Claim>>::status_;

 public:
  using Value = std::conditional_t<std::is_void_v<T>, detail::Nothing, T>;

  /// Has no value. Asio's co_spawn needs this.
  Result() = default;

  /// For the library's own use.
  explicit Result(detail::Status status, std::optional<Value> value = std::nullopt) : value_{std::move(value)} {
    status_ = std::move(status);
  }

  /// Whether there is a value.
  explicit operator bool() const& { return value_.has_value(); }

  /// `if (guard.claim(key))` would drop the claim before the work. Write `if (auto claim = guard.claim(key))`.
  explicit operator bool() const&&
    requires std::same_as<T, Claim>
  = delete;

  /// The value. Throws std::runtime_error, with the outcome and its message, if there is none.
  Value& operator*() & { return checked(*this); }
  const Value& operator*() const& { return checked(*this); }
  Value operator*() && { return std::move(checked(*this)); }

  /// The value's members. Throws as operator*() does.
  Value* operator->() { return &checked(*this); }
  const Value* operator->() const { return &checked(*this); }

  /// For work that ran: whether the store knows how it ended. With nested wrappers, it is the worst of theirs.
  [[nodiscard]] SettlementState settlement() const { return status_.settlement; }

  /// For a refusal: the guard's `message`, or a built-in one.
  [[nodiscard]] const std::string& message() const { return status_.message; }

  /// When to try again. Zero where trying again will not help.
  [[nodiscard]] std::chrono::milliseconds retry_after() const { return status_.retry_after; }

  /// `GUARD:HEXDIGEST`, as logs and the admin API have it. Empty if a part was missing.
  [[nodiscard]] const std::string& key_id() const { return status_.key_id; }

  /// When Guard::claim() gives `replayed`: the bytes that the first claim was completed with.
  [[nodiscard]] const std::string& stored() const { return status_.stored; }

 private:
  template <class, class>
  friend struct detail::TypedCall;

  static auto& checked(auto& self) {
    if (!self.value_) throw std::runtime_error{std::string{to_string(self.outcome())} + ": " + self.message()};
    return *self.value_;
  }

  std::optional<Value> value_;
};

}  // namespace onceguard
