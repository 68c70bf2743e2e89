#pragma once

namespace onceguard::core {

// Base class of objects that callbacks point to, and that therefore must not move.
class NonMovable {
 public:
  NonMovable(const NonMovable&) = delete;
  NonMovable& operator=(const NonMovable&) = delete;

 protected:
  NonMovable() = default;
  ~NonMovable() = default;
};

}  // namespace onceguard::core
