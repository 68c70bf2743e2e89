#pragma once

#include <type_traits>

#include "onceguard/claim.h"

// Finds parameters through which a function could return something that is not its value.
namespace onceguard::detail {

template <class P, class Target = std::conditional_t<std::is_lvalue_reference_v<P>, std::remove_reference_t<P>,
                                                     std::remove_pointer_t<P>>>
inline constexpr bool is_out_parameter =
    (std::is_lvalue_reference_v<P> || std::is_pointer_v<P>) && !std::is_const_v<Target> &&
    !std::is_function_v<Target> && !std::is_same_v<Target, Claim>;

template <class T>
inline constexpr bool is_out_parameter<T* const&> = is_out_parameter<T*>;

template <class... P>
using AnyOutParameter = std::bool_constant<(is_out_parameter<P> || ...)>;

template <class R, class... P>
AnyOutParameter<P...> read_signature(R (*)(P...));
template <class R, class C, class... P>
AnyOutParameter<P...> read_signature(R (C::*)(P...));
template <class R, class C, class... P>
AnyOutParameter<P...> read_signature(R (C::*)(P...) const);
template <class R, class C, class... P>
AnyOutParameter<P...> read_signature(R (C::*)(P...) &);
template <class R, class C, class... P>
AnyOutParameter<P...> read_signature(R (C::*)(P...) const&);

// False if it has no single signature, as a generic lambda.
template <class Function>
constexpr bool has_out_parameter() {
  if constexpr (requires(Function function) { read_signature(function); }) {
    return decltype(read_signature(std::declval<Function>()))::value;
  } else if constexpr (requires { read_signature(&Function::operator()); }) {
    return decltype(read_signature(&Function::operator()))::value;
  } else {
    return false;
  }
}

}  // namespace onceguard::detail
