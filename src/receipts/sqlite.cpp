#include <sqlite3.h>

#include "receipts/drivers.h"
#include "receipts/sql_source.h"
#include "stores/store_url.h"

namespace onceguard::receipts {
namespace {

using core::CheckResult;

constexpr int lock_wait_milliseconds = 250;

CheckResult result_for(int code, std::string_view message) {
  switch (code) {
    case SQLITE_BUSY:
    case SQLITE_LOCKED: return CheckResult::timeout;
    case SQLITE_CANTOPEN: return CheckResult::unreachable;
    case SQLITE_READONLY:
    case SQLITE_PERM: return CheckResult::denied;
    default: break;
  }
  // SQLite has one code for all mistakes in a statement.
  if (message.starts_with("ON CONFLICT clause")) return CheckResult::no_index;
  const bool is_missing = message.starts_with("no such") || message.find("has no column") != std::string_view::npos;
  return is_missing ? CheckResult::no_table : CheckResult::failed;
}

// The file is the service's, so this never creates it or changes its journal mode.
class SqliteSource final : public SqlSource {
 public:
  explicit SqliteSource(std::filesystem::path file) : SqlSource{sqlite_dialect}, file_{std::move(file)} {
    if (!std::filesystem::exists(file_)) {
      throw CheckError{CheckResult::unreachable,
                       file_.string() + " does not exist; write sqlite:PATH, with no // before a relative path"};
    }
    sqlite3* opened = nullptr;
    const int code = sqlite3_open_v2(file_.c_str(), &opened, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nullptr);
    handle_.reset(opened);
    check(code);
    sqlite3_busy_timeout(opened, lock_wait_milliseconds);
  }

 private:
  Row run(const std::string& script) override {
    int moved = 0;
    sqlite3_file_control(handle_.get(), "main", SQLITE_FCNTL_HAS_MOVED, &moved);
    if (moved != 0) throw CheckError{CheckResult::unreachable, file_.string() + " was moved or deleted"};
    Row row;
    for (const char* rest = script.c_str(); *rest != '\0';) {
      sqlite3_stmt* prepared = nullptr;
      check(sqlite3_prepare_v2(handle_.get(), rest, -1, &prepared, &rest));
      const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement{prepared, sqlite3_finalize};
      const int code = sqlite3_step(prepared);
      check(code);
      if (sqlite3_column_count(prepared) > 0) row = code == SQLITE_ROW ? current_row(prepared) : Row{};
    }
    return row;
  }

  static Row current_row(sqlite3_stmt* statement) {
    Row row;
    for (int i = 0; i < sqlite3_column_count(statement); ++i) {
      auto& column = row.emplace_back();
      if (sqlite3_column_type(statement, i) == SQLITE_NULL) continue;
      const void* const bytes = sqlite3_column_type(statement, i) == SQLITE_BLOB ? sqlite3_column_blob(statement, i)
                                                                                 : sqlite3_column_text(statement, i);
      column = std::string_view{static_cast<const char*>(bytes),
                                static_cast<std::size_t>(sqlite3_column_bytes(statement, i))};
    }
    return row;
  }

  void check(int code) {
    if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE) return;
    const std::string message = sqlite3_errmsg(handle_.get());
    if (handle_ && sqlite3_get_autocommit(handle_.get()) == 0)
      sqlite3_exec(handle_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
    throw sql_error(result_for(code, message), file_.string() + ": " + message);
  }

  std::filesystem::path file_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_{nullptr, sqlite3_close_v2};
};

}  // namespace

Connector sqlite_connector(std::string_view url, const std::filesystem::path& folder) {
  return [file = std::get<stores::SqliteUrl>(stores::parse_store_url(url, folder)).file](
             const std::stop_token& /*stop*/) { return std::make_unique<SqliteSource>(file); };
}

}  // namespace onceguard::receipts
