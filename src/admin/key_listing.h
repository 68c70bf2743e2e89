#pragma once

#include <boost/json/array.hpp>
#include <memory>

#include "admin/keys_api.h"
#include "stores/key_reader.h"

namespace onceguard::admin {

// One page of `GET /keys`. It scans in small steps, and stops after a few, whether or not it has found anything.
class KeyListing : public std::enable_shared_from_this<KeyListing> {
 public:
  // Throws core::BadValue for a bad query.
  KeyListing(stores::Session& session, KeyQuery query, Respond respond);

  void step();

 private:
  void on_page(const stores::KeyPage& read);
  [[nodiscard]] bool matches(const core::Snapshot& key) const;
  void respond(const std::optional<std::string>& cursor);

  stores::Session& session_;
  KeyQuery query_;
  Respond respond_;
  stores::Scan scan_;
  std::size_t looked_at_ = 0;
  std::size_t steps_ = 0;
  boost::json::array keys_;
  std::size_t unreadable_ = 0;
  bool index_incomplete_ = false;
};

}  // namespace onceguard::admin
