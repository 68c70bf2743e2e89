#pragma once

#include <map>
#include <string>

#include "core/receipt_databases.h"
#include "sim/world.h"

namespace onceguard::sim {

// The table of receipts with its two unique indexes. A row belongs to an open transaction until it is committed.
class Database final : public core::ReceiptDatabases {
 public:
  enum class Insert : std::uint8_t { done, failed, blocked };

  explicit Database(World& world) : world_{world} {}

  void ask(core::ReceiptRequest request, Handler handler) override;

  // For the service. `blocked` means that an open transaction has a conflicting row.
  Insert insert(const std::string& receipt, const std::string& body);
  // False if a crash has rolled the transaction back.
  bool commit(const std::string& receipt);
  void roll_back(const std::string& receipt);

  void crash(core::Duration length);
  void sweep(core::Duration ttl);

 private:
  struct Row {
    bool is_void = false;
    bool is_open = false;
    std::string body;
  };
  using Rows = std::map<std::string, Row>;

  void answer(const core::ReceiptRequest& request, const Handler& handler);
  [[nodiscard]] Rows::const_iterator receipt_for_key_of(const std::string& receipt) const;
  [[nodiscard]] bool is_down() const { return world_.loop.now() < down_until_; }

  World& world_;
  Rows rows_;
  core::Instant down_until_;
};

}  // namespace onceguard::sim
