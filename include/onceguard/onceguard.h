#pragma once

// The header to include: guarded(), and with it stores, guards and claims. docs/library.md is its manual.

#include <algorithm>
#include <tuple>

#include "onceguard/detail/out_parameters.h"
#include "onceguard/guard.h"

namespace onceguard {
namespace detail {

enum class Role : std::uint8_t { key, caller, fingerprint, stop_wait };
inline constexpr std::size_t every_argument = ~std::size_t{};

// Makes a part of a call out of argument N, or out of every argument.
template <std::size_t N, class Read, Role As = Role::key>
struct Pick {
  static constexpr bool is_caller = As == Role::caller;
  Read read{};

  template <class Member>
  constexpr Pick<N, Member, As> operator()(Member member) const {
    return {std::move(member)};
  }

  template <class... Args>
  decltype(auto) from(const Args&... args) const {
    if constexpr (N == every_argument && std::is_invocable_v<const Read&, const Args&...>) {
      return std::invoke(read, args...);
    } else if constexpr (requires {
                           requires N < sizeof...(Args);
                           std::invoke(read, std::get<N>(std::tie(args...)));
                         }) {
      return std::invoke(read, std::get<N>(std::tie(args...)));
    } else {
      static_assert(N != every_argument, "onceguard: the key's lambda must take the function's arguments, as const");
      static_assert(N == every_argument || N < sizeof...(Args), "onceguard: arg<N> is past the last argument");
      static_assert(N >= sizeof...(Args), "onceguard: in arg<N>(member), that is not a const member of argument N");
      return 0;
    }
  }

  void put(Call& call, const auto& value) const {
    if constexpr (As == Role::stop_wait) {
      call.stop_wait = value;
    } else if constexpr (As == Role::caller) {
      call.caller = value;
    } else {
      (As == Role::key ? call.key : call.fingerprint).add(value);
    }
  }
};

template <Role As, class Lambda>
Pick<every_argument, Lambda, As> pick(Lambda lambda) {
  return {std::move(lambda)};
}
template <Role As, std::size_t N, class Read, Role Was>
Pick<N, Read, std::max(As, Was)> pick(Pick<N, Read, Was> other) {
  return {std::move(other.read)};
}

/// What guarded() returns. It takes the function's arguments, and returns a Result, as Guard::run() does.
template <class Picks, class Function, class ReleaseOn = Never>
struct Guarded {
  Guard guard;
  Picks picks;
  mutable Function function;
  bool has_out_parameter = false;
  ReleaseOn not_done{};

  /// The same, but a value for which `predicate` returns true means "not done", and frees the key.
  template <class Predicate>
  [[nodiscard]] Guarded<Picks, Function, Predicate> release_on(Predicate predicate) && {
    return {std::move(guard), std::move(picks), std::move(function), has_out_parameter, std::move(predicate)};
  }

  /// On a named wrapper, it returns a copy, and leaves that wrapper as it is.
  template <class Predicate>
  [[nodiscard]] Guarded<Picks, Function, Predicate> release_on(Predicate predicate) const& {
    return Guarded{*this}.release_on(std::move(predicate));
  }

  template <class... Args>
  auto operator()(Args&&... args) const {
    return within(nullptr, nullptr, std::forward<Args>(args)...);
  }

  // `outer` and `outer_claim` are those of the wrapper around this one, or null.
  template <class... Args>
  auto within(const GuardedCall* outer, Claim* outer_claim, Args&&... args) const {
    const auto make_call = [&](const auto&... each) {
      // A picked value may be a temporary, so it is used within the expression that picks it.
      return [&](const auto&... value) {
        Call call;
        (each.put(call, value), ...);
        return GuardedCall{guard, call, outer};
      }(each.from(args...)...);
    };
    GuardedCall guarded_call = std::apply(make_call, picks);
    constexpr bool stacked = requires { function.picks, function.not_done; };
    if constexpr (!stacked) guarded_call.check_receipts(!std::is_invocable_v<Function&, Args...>);
    const auto work = [&](Claim& own) -> decltype(auto) {
      const bool holds_nothing = own.fence() == 0 && own.receipt().empty();
      Claim& claim = holds_nothing && outer_claim != nullptr ? *outer_claim : own;
      if constexpr (stacked) {
        return function.within(&guarded_call, &claim, std::forward<Args>(args)...);
      } else {
        return invoke_work(function, claim, std::forward<Args>(args)...);
      }
    };
    using Returned = std::remove_cvref_t<decltype(work(std::declval<Claim&>()))>;
    return TypedCall<Returned, std::conditional_t<stacked, Returned, Result<Returned>>>{guarded_call}.run(work,
                                                                                                          not_done);
  }
};

template <class Picks, class Function>
auto wrap(Guard guard, Picks key, Function function, bool has_out_parameter) {
  if constexpr (requires { function.picks, function.has_out_parameter; })
    has_out_parameter = function.has_out_parameter;
  if (has_out_parameter) GuardedCall::warn_of_out_parameter(guard);
  if constexpr (requires { std::tuple_size<Picks>::value; }) {
    return Guarded<Picks, Function>{std::move(guard), std::move(key), std::move(function), has_out_parameter};
  } else {
    auto picks = std::tuple{pick<Role::key>(std::move(key))};
    return Guarded<decltype(picks), Function>{std::move(guard), std::move(picks), std::move(function),
                                              has_out_parameter};
  }
}

}  // namespace detail

/// `arg<0>` is a function's first argument; `arg<0>(&Order::user_id)` a member of it, or what a lambda makes of it.
template <std::size_t N>
inline constexpr detail::Pick<N, std::identity> arg{};

/// Several parts: `parts(arg<0>, arg<2>)`. Each is an `arg`, or a lambda over all the arguments.
auto parts(auto... each) {
  static_assert((0 + ... + decltype(detail::pick<detail::Role::key>(std::move(each)))::is_caller) <= 1,
                "onceguard: a call has one caller; leave the other as a part of the key");
  return std::tuple{detail::pick<detail::Role::key>(std::move(each))...};
}

/// Within parts(): makes this part the caller.
auto caller(auto part) { return detail::pick<detail::Role::caller>(std::move(part)); }

/// Within parts(): makes this a part of the fingerprint.
auto fingerprint(auto part) { return detail::pick<detail::Role::fingerprint>(std::move(part)); }

/// Within parts(): this is no part, but a std::stop_token that ends the guard's `wait`.
auto stop_wait(auto token) { return detail::pick<detail::Role::stop_wait>(std::move(token)); }

/// Wraps a function, which may take a Claim& after its own arguments. `key` is an `arg`, a lambda, or parts().
/// Wrappers stack: the outermost claims first, and an inner refusal frees the outer key.
///
/// A replay gives only the returned value. It fills in no pointer or reference, and the observer is warned of such.
template <class Picks, class Function>
auto guarded(Guard guard, Picks key, Function function) {
  return detail::wrap(std::move(guard), std::move(key), std::move(function), detail::has_out_parameter<Function>());
}

/// Wraps a member function of `object`, a pointer of any kind. `arg<0>` is the member function's first argument.
auto guarded(Guard guard, auto key, auto method, auto object) {
  static_assert(requires { *object; }, "onceguard: this would copy the object; pass a pointer to it");
  return detail::wrap(std::move(guard), std::move(key), std::bind_front(method, std::move(object)),
                      detail::has_out_parameter<decltype(method)>());
}

}  // namespace onceguard
