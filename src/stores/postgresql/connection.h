#pragma once

#include <libpq-fe.h>

#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "core/bytes.h"
#include "core/non_movable.h"

namespace onceguard::stores::postgresql {

struct Error : std::runtime_error {
  explicit Error(std::string_view text, std::string code = {})
      : runtime_error{one_line(text)}, sqlstate{std::move(code)} {}

  std::string sqlstate;  // empty unless the server has refused the statement, which then had no effect

 private:
  static std::string one_line(std::string_view text);
};

// A parameter of the type `text[]`, `bytea[]` or `bigint[]`, in the binary format.
class Array {
 public:
  enum class Of : std::uint8_t { bytea = 17, bigint = 20, text = 25 };  // their OIDs

  explicit Array(Of type) : type_{type} {}

  void add(std::optional<std::string_view> bytes);
  void add_number(std::optional<std::int64_t> number);
  [[nodiscard]] std::string bytes() const;

 private:
  Of type_;
  std::size_t size_ = 0;
  std::string elements_;
};

// A parameter of the type `bigint`.
std::string bigint(std::int64_t number);

// A result in the binary format.
class Rows {
 public:
  explicit Rows(PGresult* result) : result_{result, PQclear} {}

  [[nodiscard]] int size() const { return PQntuples(result_.get()); }
  [[nodiscard]] bool is_null(int row, int column) const { return PQgetisnull(result_.get(), row, column) != 0; }
  [[nodiscard]] std::string_view bytes(int row, int column) const;
  // Also for a boolean. Zero for NULL.
  [[nodiscard]] std::int64_t number(int row, int column) const {
    return static_cast<std::int64_t>(core::from_big_endian(bytes(row, column)));
  }

 private:
  std::unique_ptr<PGresult, void (*)(PGresult*)> result_;
};

// A connection to the primary. Every call blocks, gives up when the server is silent, and throws Error.
class Connection : core::NonMovable {
 public:
  explicit Connection(const std::string& url);

  // One statement, which is its own transaction.
  Rows run(const char* statement, const std::vector<std::string>& parameters = {});
  // The same, for a string constant that is run often. After keep_plans(), the server plans it only once.
  Rows run_frequent(const char* statement, const std::vector<std::string>& parameters);
  // Several, with no parameters, in one transaction.
  void run_script(const std::string& script);

  // Whether this is a pooler, which answers in place of the server.
  bool is_pooled();
  // Not through a pooler, whose next statement may go to another session.
  void keep_plans();

  [[nodiscard]] int socket() const { return PQsocket(connection_.get()); }
  // The payloads that have come since the last call. It does not block.
  std::vector<std::string> read_notifications();

 private:
  std::vector<std::string> take_notifications();
  Rows send(const char* statement, const char* name, const std::vector<std::string>& parameters);
  Rows await_result();
  void await_socket(bool to_write);
  void cancel();
  [[nodiscard]] Error lost() const { return Error{PQerrorMessage(connection_.get())}; }

  std::unique_ptr<PGconn, void (*)(PGconn*)> connection_;
  std::string warning_;
  bool keeps_plans_ = false;
  std::map<const char*, std::string> prepared_names_;
};

}  // namespace onceguard::stores::postgresql
