#pragma once

#include <boost/json/object.hpp>
#include <functional>
#include <memory>

#include "admin/keys_api.h"
#include "stores/encryption/keyring.h"
#include "stores/store.h"

namespace onceguard::cli {

// The `/keys` API on a store of its own, with calls that block.
class KeysClient : core::NonMovable {
 public:
  // Throws std::runtime_error if the store cannot be used.
  KeysClient(stores::StoreUrl url, stores::EncryptionKeys keys);

  // Each gives the API's JSON, and throws std::runtime_error with the `detail` of a refusal.
  boost::json::object list(const admin::KeyQuery& query);
  boost::json::object show(const std::string& id);
  void change(const admin::KeyChange& change);

 private:
  struct LastError final : core::Log {
    void write(const core::LogLine& line) override {
      if (line.level == Level::error) detail = line.detail;
    }
    std::string detail;
  };

  void await_connection();
  boost::json::object await(const std::function<void(const admin::Respond&)>& call);

  net::EventLoop loop_;
  LastError last_error_;
  std::unique_ptr<stores::Store> store_;
  std::unique_ptr<stores::Session> session_;
  admin::KeysApi api_;
};

}  // namespace onceguard::cli
