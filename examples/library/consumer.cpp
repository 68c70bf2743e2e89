// A queue consumer that applies each event once, wherever it is killed.
// Usage: consumer STORE DATABASE EVENT [before|after]. The last word kills it before or after its commit.
// The database needs the table from `onceguard schema sqlite`, and `CREATE TABLE bookings (event TEXT)`.
#include <onceguard/onceguard.h>
#include <sqlite3.h>

#include <csignal>
#include <iostream>
#include <memory>
#include <vector>

namespace {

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

int consume(const std::string& store_url, const std::string& file, const std::string& event_id,
            const std::string& dies) {
  using namespace std::chrono_literals;
  const auto store = onceguard::open_store(store_url);
  const auto die_if = [&](std::string_view moment) { return dies == moment && std::raise(SIGKILL) == 0; };

  const onceguard::Guard events{
      store,
      {.name = "events", .mode = onceguard::Mode::replay, .lease = 1s, .wait = 5s, .receipts = "sqlite:" + file}};
  const auto booking = events.run({event_id}, [&](onceguard::Claim& claim) {
    Database database{file};
    database.execute("BEGIN IMMEDIATE");
    const long long number = database.execute("INSERT INTO bookings (event) VALUES (?)", {event_id});
    database.execute("INSERT INTO onceguard_receipts (receipt, status, body) VALUES (?, 200, ?)",
                     {claim.receipt(), onceguard::receipt_body(number)});
    die_if("before");
    database.execute("COMMIT");
    die_if("after");
    return number;
  });

  std::cout << to_string(booking.outcome()) << ": " << (booking ? std::to_string(*booking) : booking.message()) << '\n';
  return booking ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words{argv + 1, argv + argc};
  return consume(words.at(0), words.at(1), words.at(2), words.size() > 3 ? words[3] : "");
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
