#include "stores/sqlite/schema.h"

#include <fmt/format.h>

#include <thread>

namespace onceguard::stores::sqlite {
namespace {

constexpr std::int64_t application_id = 0x4F6E6365;  // "Once"
constexpr std::int64_t schema_version = 1;

constexpr const char* tables = R"(
CREATE TABLE records (slot INTEGER NOT NULL, id TEXT NOT NULL, expires INTEGER NOT NULL, record BLOB NOT NULL);
CREATE INDEX records_by_slot ON records (slot);
CREATE INDEX records_by_expiry ON records (expires);
CREATE TABLE fence (last INTEGER NOT NULL);
INSERT INTO fence VALUES (0);
)";

// Within a transaction, so that its answers are of one moment. Throws unless the file is ours or new.
bool is_new(Database& database) {
  const std::int64_t application = std::stoll(database.ask("PRAGMA application_id"));
  const std::int64_t version = std::stoll(database.ask("PRAGMA user_version"));
  if (application == 0 && version == 0 && database.ask("SELECT count(*) FROM sqlite_schema") == "0") return true;
  if (application != application_id) throw Error{"it is another program's database; give Onceguard a file of its own"};
  check_version(version);
  return false;
}

void inspect(const std::filesystem::path& file, core::Duration patience) {
  std::error_code absent;
  const auto size = std::filesystem::file_size(file, absent);
  if (absent || size == 0) return;
  if (size == 1) throw Error{"file is not a database"};  // SQLite would take it for an empty one
  Database database{file, Database::Access::read, patience};
  database.execute("BEGIN");
  if (!is_new(database) && database.ask("PRAGMA quick_check(1)") != "ok") {
    throw Error{std::string{damaged}};
  }
}

// SQLite does not wait for a busy file here, and two processes may well start together.
void use_write_ahead_log(Database& database, core::Duration patience) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (true) {
    try {
      if (database.ask("PRAGMA journal_mode = WAL") == "wal") return;
      throw Error{"it cannot have a write-ahead log; put it on a local disk"};
    } catch (const Error& error) {
      if (!error.busy || std::chrono::steady_clock::now() >= deadline) throw;
      std::this_thread::sleep_for(std::chrono::milliseconds{1});
    }
  }
}

}  // namespace

void check_version(std::int64_t version) {
  if (version == schema_version) return;
  throw Error{fmt::format("its schema is version {}, and this Onceguard knows only {}; use a newer one", version,
                          schema_version)};
}

std::unique_ptr<Database> open_store_file(const std::filesystem::path& file, core::Duration patience) {
  inspect(file, patience);
  auto database = std::make_unique<Database>(file, Database::Access::write, patience);
  use_write_ahead_log(*database, patience);
  // FULL puts each commit on the disk. With a longer log, a page that many commits change is copied back once.
  database->execute(
      "PRAGMA synchronous = FULL; PRAGMA cache_size = -24576; PRAGMA wal_autocheckpoint = 32768;"
      "PRAGMA journal_size_limit = 167772160; BEGIN IMMEDIATE");
  if (is_new(*database)) {
    database->execute(
        fmt::format("{}PRAGMA application_id = {}; PRAGMA user_version = {}", tables, application_id, schema_version)
            .c_str());
  }
  database->execute("COMMIT");
  return database;
}

}  // namespace onceguard::stores::sqlite
