#include "core/units.h"
#include "receipts/drivers.h"

#ifdef ONCEGUARD_WITH_POSTGRESQL

#include <libpq-fe.h>
#include <poll.h>

#include <array>

#include "receipts/socket_interrupter.h"
#include "receipts/sql_source.h"
#include "stores/postgresql/postgresql.h"

namespace onceguard::receipts {
namespace {

using core::CheckResult;
using Connection = std::unique_ptr<PGconn, void (*)(PGconn*)>;
using Result = std::unique_ptr<PGresult, void (*)(PGresult*)>;

std::string_view field_of(const PGresult* result, int code) {
  const char* const text = PQresultErrorField(result, code);
  return text != nullptr ? text : "";
}

CheckResult result_for(std::string_view sqlstate) {
  if (sqlstate == "55P03" || sqlstate == "57014" || sqlstate.starts_with("40")) return CheckResult::timeout;
  if (sqlstate == "42P01" || sqlstate == "42703") return CheckResult::no_table;
  if (sqlstate == "42P10") return CheckResult::no_index;
  if (sqlstate == "42501" || sqlstate.starts_with("28")) return CheckResult::denied;
  if (sqlstate == "25006") return CheckResult::replica;
  const bool is_gone = sqlstate.empty() || sqlstate.starts_with("08") || sqlstate.starts_with("57P");
  return is_gone ? CheckResult::unreachable : CheckResult::failed;
}

Connection connect_to(const std::string& url) {
  // The URL comes last, so that its own options replace these.
  const std::string timeout = std::to_string(connect_timeout.count());
  const std::array<const char*, 6> names{"connect_timeout", "tcp_user_timeout", "fallback_application_name",
                                         "client_encoding", "dbname",           nullptr};
  const std::array<const char*, 6> values{timeout.c_str(), "5000", "onceguard", "UTF8", url.c_str(), nullptr};
  Connection connection{PQconnectdbParams(names.data(), values.data(), 1), PQfinish};
  if (PQstatus(connection.get()) == CONNECTION_OK) return connection;
  // libpq gives no SQLSTATE for a failed connection.
  const std::string_view message = PQerrorMessage(connection.get());
  const bool denied = PQconnectionNeedsPassword(connection.get()) != 0 ||
                      message.find("authentication failed") != std::string_view::npos ||
                      message.find("pg_hba.conf") != std::string_view::npos;
  throw sql_error(denied ? CheckResult::denied : CheckResult::unreachable, message);
}

class PostgresqlSource final : public SqlSource {
 public:
  PostgresqlSource(const std::string& url, const std::stop_token& stop)
      : SqlSource{postgresql_dialect}, connection_{connect_to(url)}, interrupter_{PQsocket(connection_.get()), stop} {
    // A commit whose wait for a synchronous standby is cancelled succeeds with only a warning.
    const auto receive = [](void* self, const PGresult* notice) {
      if (field_of(notice, PG_DIAG_SEVERITY_NONLOCALIZED) != "WARNING") return;
      static_cast<PostgresqlSource*>(self)->fail(
          sql_error(CheckResult::failed, field_of(notice, PG_DIAG_MESSAGE_PRIMARY)));
    };
    PQsetNoticeReceiver(connection_.get(), receive, this);
  }

 private:
  Row run(const std::string& script) override {
    error_.reset();
    Row row = exchange(script);
    if (!error_) return row;
    if (PQtransactionStatus(connection_.get()) == PQTRANS_INERROR) exchange("ROLLBACK");
    throw CheckError{*error_};
  }

  Row exchange(const std::string& script) {
    const auto deadline = std::chrono::steady_clock::now() + statement_timeout;
    if (PQsendQuery(connection_.get(), script.c_str()) == 0) throw lost_connection();
    Row row;
    while (const Result result = next_result(deadline)) {
      const ExecStatusType status = PQresultStatus(result.get());
      if (status == PGRES_TUPLES_OK) {
        row = first_row(result.get());
      } else if (status != PGRES_COMMAND_OK) {
        fail(sql_error(result_for(field_of(result.get(), PG_DIAG_SQLSTATE)), PQresultErrorMessage(result.get())));
      }
    }
    return row;
  }

  Result next_result(std::chrono::steady_clock::time_point deadline) {
    while (PQisBusy(connection_.get()) != 0) {
      const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
      if (left.count() <= 0) throw CheckError{CheckResult::unreachable, "the server has stopped answering"};
      pollfd socket{.fd = PQsocket(connection_.get()), .events = POLLIN};
      poll(&socket, 1, static_cast<int>(left.count()));
      if (PQconsumeInput(connection_.get()) == 0) throw lost_connection();
    }
    return {PQgetResult(connection_.get()), PQclear};
  }

  static Row first_row(const PGresult* result) {
    Row row(PQntuples(result) > 0 ? static_cast<std::size_t>(PQnfields(result)) : 0);
    for (int i = 0; i < std::ssize(row); ++i) {
      if (PQgetisnull(result, 0, i) == 0) row[static_cast<std::size_t>(i)] = PQgetvalue(result, 0, i);
    }
    return row;
  }

  void fail(const CheckError& error) {
    if (!error_) error_ = error;
  }

  CheckError lost_connection() { return sql_error(CheckResult::unreachable, PQerrorMessage(connection_.get())); }

  Connection connection_;
  std::optional<CheckError> error_;
  SocketInterrupter interrupter_;
};

}  // namespace

Connector postgresql_connector(std::string_view url) {
  return [whole = stores::postgresql::checked_url(url)](const std::stop_token& stop) {
    return std::make_unique<PostgresqlSource>(whole, stop);
  };
}

}  // namespace onceguard::receipts

#else

onceguard::receipts::Connector onceguard::receipts::postgresql_connector(std::string_view /*url*/) {
  throw core::BadValue{"this build has no PostgreSQL driver; build it with -DONCEGUARD_WITH_POSTGRESQL=ON"};
}

#endif
