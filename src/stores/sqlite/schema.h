#pragma once

#include "stores/sqlite/sql.h"

// The file's layout: docs/formats.md.
namespace onceguard::stores::sqlite {

// The check reads the whole file.
enum class IntegrityCheck : std::uint8_t { run, skip };

// Opens a store's file for writing, and makes it if there is none. Throws Error for a file that is damaged, another
// program's or a newer version's, without having written to it.
std::unique_ptr<Database> open_store_file(const std::filesystem::path& file, core::Duration busy_timeout,
                                          IntegrityCheck check);

// Call within each transaction: a newer version may have taken the file over since it was opened.
void check_version(std::int64_t version);

// Commits one page and changes nothing: the smallest write that there is.
void write_header(Database& database);

}  // namespace onceguard::stores::sqlite
