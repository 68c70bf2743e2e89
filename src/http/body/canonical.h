#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace onceguard::http {

// Builds the one spelling of a value, in time and memory proportional to its size however it is nested.
// The result goes into stored digests, so it is a format: docs/formats.md.
class CanonicalWriter {
 public:
  enum class Kind : std::uint8_t { null, boolean, number, text, list, map, digest, ignored };

  void reserve(std::size_t bytes) { items_.reserve(bytes); }
  void add(Kind kind, std::string_view bytes = {});

  // A container is what is added between open() and close(). A map's items are a name and a value in alternation; its
  // names lose their order, but the values of a repeated name keep theirs.
  [[nodiscard]] std::size_t open() const { return items_.size(); }
  void close(Kind kind, std::size_t opened);

  std::string take() { return std::move(items_); }

 private:
  std::string items_;
  // close()'s working room, kept from one container to the next.
  std::string container_;
  std::vector<std::uint64_t> ranks_;
};

}  // namespace onceguard::http
