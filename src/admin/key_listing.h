#pragma once

#include <boost/json/array.hpp>
#include <memory>
#include <optional>
#include <string>

#include "admin/keys_api.h"

namespace onceguard::admin {

// One page of `GET /keys`. It scans in small steps, and stops after a few, whether or not it has found anything.
class KeyListing : public std::enable_shared_from_this<KeyListing> {
 public:
  // Throws core::BadValue for a bad query.
  KeyListing(stores::Session& session, std::string_view query, Respond respond);

  void step();

 private:
  void on_page(stores::Page page);
  void on_key(const std::string& id, const core::Answer& answer);
  void finish_step();

  stores::Session& session_;
  Respond respond_;
  std::string prefix_;
  std::string state_;
  std::optional<std::string> cursor_ = "";
  std::size_t looked_at_ = 0;
  std::size_t steps_ = 0;
  std::size_t awaited_ = 0;
  boost::json::array keys_;
  std::size_t unreadable_ = 0;
};

}  // namespace onceguard::admin
