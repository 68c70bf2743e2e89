#pragma once

#include "stores/blocking/driver.h"
#include "stores/sqlite/table.h"

namespace onceguard::stores::sqlite {

struct DriverOptions {
  // Old copies of removed replies stay in the write-ahead log for this long.
  core::Duration truncate_interval = std::chrono::seconds{30};
  MeasureDisk measure_disk = disk_space_at;
  IntegrityCheck integrity_check = IntegrityCheck::run;
};

// Opens its file when it first can.
class SqliteDriver final : public blocking::Driver {
 public:
  SqliteDriver(std::filesystem::path file, DriverOptions options)
      : file_{std::move(file)}, options_{std::move(options)} {}

  std::optional<std::string> start(Announce announce) override;
  std::vector<blocking::Applied> apply(std::span<const core::Operation> operations, std::size_t reply_budget) override {
    return table().apply(operations, reply_budget);
  }
  Page scan(const Scan& scan) override { return table().scan(scan); }
  bool sweep() override;
  void check_writable() override { table().check_writable(); }
  std::vector<std::uint64_t> poll(std::span<const std::string> keys) override;

  [[nodiscard]] std::chrono::nanoseconds busy_time() const override;
  [[nodiscard]] Failure explain(const std::exception& error) const override;
  [[nodiscard]] Description description() const override;

 private:
  Table& table();

  std::filesystem::path file_;
  DriverOptions options_;
  std::optional<Table> table_;
  std::chrono::steady_clock::time_point next_truncation_;
};

}  // namespace onceguard::stores::sqlite
