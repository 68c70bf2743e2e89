#pragma once

#include <functional>
#include <string>

#include "admin/key_query.h"
#include "core/log.h"
#include "http/message.h"
#include "stores/session.h"

namespace onceguard::admin {

// Called once, at once or on a later turn.
using Respond = std::function<void(http::Reply)>;

// An operator's change of one key.
struct KeyChange {
  std::string id;
  Condition condition;
  core::SharedBytes reply;  // to resolve the key with; null to release it
  std::string by;           // the operator's name, if it is known
};

// The `/keys` API, for the admin address and the command line. Each call throws core::BadValue for a bad request.
class KeysApi : core::NonMovable {
 public:
  KeysApi(stores::Session& session, core::Log& log) : session_{session}, log_{log} {}

  void list(KeyQuery query, Respond respond);
  void show(const std::string& id, const Respond& respond);
  void change(const KeyChange& change, const Respond& respond);

 private:
  // `use` gets null for a key that is free. It is not called after an error.
  void inspect(const std::string& id, const Respond& respond, std::function<void(const core::Snapshot*)> use);
  void apply(const KeyChange& change, const core::Snapshot& before, const Respond& respond);
  void log(const KeyChange& change, const core::Snapshot& before, std::string_view doubt);

  stores::Session& session_;
  core::Log& log_;
};

}  // namespace onceguard::admin
