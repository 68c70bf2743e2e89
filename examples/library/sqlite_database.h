#pragma once

#include <sqlite3.h>

#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

// Destroying it rolls an open transaction back.
class Database {
 public:
  explicit Database(const std::string& file) {
    sqlite3* opened = nullptr;
    sqlite3_open(file.c_str(), &opened);
    handle_.reset(opened);
    sqlite3_busy_timeout(opened, 5000);
  }

  // Returns the last row's id.
  long long execute(const char* sql, const std::vector<std::string>& values = {}) {
    sqlite3_stmt* prepared = nullptr;
    sqlite3_prepare_v2(handle_.get(), sql, -1, &prepared, nullptr);
    const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement{prepared, sqlite3_finalize};
    int position = 0;
    for (const std::string& value : values) sqlite3_bind_text(prepared, ++position, value.c_str(), -1, nullptr);
    if (sqlite3_step(prepared) != SQLITE_DONE) throw std::runtime_error{sqlite3_errmsg(handle_.get())};
    return sqlite3_last_insert_rowid(handle_.get());
  }

 private:
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_{nullptr, sqlite3_close};
};
