#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "core/log.h"
#include "http/message.h"
#include "stores/session.h"

namespace onceguard::admin {

// Called once, at once or on a later turn.
using Respond = std::function<void(http::Reply)>;

// The `/keys` API, for a caller that has shown the token. Each call throws core::BadValue for a bad request.
class KeysApi : core::NonMovable {
 public:
  KeysApi(std::unique_ptr<stores::Session> session, core::Log& log) : session_{std::move(session)}, log_{log} {}

  void list(std::string_view query, Respond respond);
  void show(const std::string& id, const Respond& respond);
  void release(const std::string& id, const Respond& respond);
  void resolve(const std::string& id, std::string_view body, const Respond& respond);

 private:
  // If there is no such key, it responds with 404 and does not call `use`.
  void inspect(const std::string& id, const Respond& respond, std::function<void(const core::Snapshot&)> use);
  void change(core::Operation operation, const core::Snapshot& before, const Respond& respond);

  std::unique_ptr<stores::Session> session_;
  core::Log& log_;
};

}  // namespace onceguard::admin
