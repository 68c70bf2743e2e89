#include "http/body/canonical.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "core/bytes.h"
#include "core/digest.h"

namespace onceguard::http {
namespace {

// A longer container is replaced by its digest, so that its bytes are not copied again at each level above it.
constexpr std::size_t longest_container = 256;
constexpr unsigned kind_bits = 3;
constexpr std::size_t longest_head = 10;

// An item is a LEB128 number, which holds its length and kind, and then its bytes.
void append_head(std::string& out, CanonicalWriter::Kind kind, std::size_t length) {
  std::uint64_t head = (std::uint64_t{length} << kind_bits) | static_cast<std::uint8_t>(kind);
  for (; head >= 0x80U; head >>= 7U) out += static_cast<char>((head & 0x7FU) | 0x80U);
  out += static_cast<char>(head);
}

std::string_view first_item(std::string_view items) {
  std::uint64_t head = 0;
  std::size_t size = 0;
  for (bool more = true; more; ++size) {
    const auto byte = static_cast<unsigned char>(items[size]);
    head |= std::uint64_t{byte & 0x7FU} << (7 * size);
    more = byte >= 0x80U;
  }
  return items.substr(0, size + (head >> kind_bits));
}

std::string_view first_member(std::string_view items) {
  const std::size_t name = first_item(items).size();
  return items.substr(0, name + first_item(items.substr(name)).size());
}

std::uint32_t fnv1a(std::string_view bytes) {
  std::uint32_t hash = 2166136261U;
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 16777619U;
  return hash;
}

// A member's place in the order: the hash of its name, then its offset. Sorting these integers reads no name, which
// keeps a million members from missing the cache at every comparison.
using Rank = std::uint64_t;

std::size_t offset_of(Rank rank) { return rank & 0xFFFF'FFFFU; }

void rank_members(std::string_view members, std::vector<Rank>& ranks) {
  ranks.clear();
  ranks.reserve(members.size() / 2);  // the upper bound; growing step by step would double the peak memory
  for (std::size_t at = 0; at < members.size();) {
    const std::string_view name = first_item(members.substr(at));
    ranks.push_back((Rank{fnv1a(name)} << 32U) | at);
    at += name.size() + first_item(members.substr(at + name.size())).size();
  }
  std::ranges::sort(ranks);

  const auto name_of = [&](Rank rank) { return first_item(members.substr(offset_of(rank))); };
  for (auto run = ranks.begin(); run != ranks.end();) {
    const auto end = std::find_if(run, ranks.end(), [&](Rank rank) { return rank >> 32U != *run >> 32U; });
    if (!std::ranges::is_sorted(run, end, {}, name_of)) {
      std::ranges::sort(run, end, {}, [&](Rank rank) { return std::pair{name_of(rank), rank}; });
    }
    run = end;
  }
}

}  // namespace

void CanonicalWriter::add(Kind kind, std::string_view bytes) {
  append_head(items_, kind, bytes.size());
  items_ += bytes;
}

void CanonicalWriter::close(Kind kind, std::size_t opened) {
  const std::string_view contents = std::string_view{items_}.substr(opened);
  container_.clear();
  container_.reserve(contents.size() + longest_head);
  append_head(container_, kind, contents.size());
  if (kind == Kind::map) {
    rank_members(contents, ranks_);
    for (const Rank rank : ranks_) container_ += first_member(contents.substr(offset_of(rank)));
  } else {
    container_ += contents;
  }
  items_.resize(opened);
  if (contents.size() > longest_container) {
    add(Kind::digest, core::view_of(core::sha256(container_)));
  } else {
    items_ += container_;
  }
}

}  // namespace onceguard::http
