#pragma once

#include <memory>

namespace onceguard::core {

template <auto Free>
struct FreeWith {
  void operator()(auto* object) const { Free(object); }
};

// Owns an object of OpenSSL's.
template <class Object, auto Free>
using Owned = std::unique_ptr<Object, FreeWith<Free>>;

// Without this callback, OpenSSL would ask on the terminal for an encrypted key's password.
inline int no_password(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*user*/) { return -1; }

}  // namespace onceguard::core
