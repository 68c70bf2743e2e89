#pragma once

#include <atomic>
#include <cstddef>

#include "core/non_movable.h"
#include "core/units.h"

namespace onceguard::gateway {

// A limit that all loops share: on bytes, connections or requests. Thread-safe.
class Budget : core::NonMovable {
 public:
  // One holder's part of it.
  class Reservation : core::NonMovable {
   public:
    explicit Reservation(Budget& budget) : budget_{budget} {}
    ~Reservation() { resize(0); }

    // False, with nothing changed, if that would go more than `excess` past the limit. Shrinking always works.
    bool resize(std::size_t size, std::size_t excess = 0) {
      if (size < size_) {
        budget_.used_ -= size_ - size;
      } else if (size > size_ && !budget_.take(size - size_, excess)) {
        return false;
      }
      size_ = size;
      return true;
    }

   private:
    Budget& budget_;
    std::size_t size_ = 0;
  };

  explicit Budget(std::size_t limit) : limit_{limit} {}

  [[nodiscard]] std::size_t limit() const { return limit_; }
  [[nodiscard]] std::size_t used() const { return used_; }
  [[nodiscard]] bool has_room_for(std::size_t size) const {
    return size == 0 || (size <= limit_ && used_ + size <= limit_);
  }

 private:
  bool take(std::size_t size, std::size_t excess) {
    std::size_t used = used_;
    while (used + size <= limit_ + excess) {
      if (used_.compare_exchange_weak(used, used + size)) return true;
    }
    return false;
  }

  std::size_t limit_;
  std::atomic<std::size_t> used_ = 0;
};

}  // namespace onceguard::gateway
