#include "receipts/dialect.h"

namespace onceguard::receipts {

extern const std::string_view postgresql_schema_text;
extern const std::string_view mysql_schema_text;
extern const std::string_view sqlite_schema_text;

// Each setting is local to its transaction, as PgBouncer in transaction mode requires.
const Dialect postgresql_dialect{
    .schema = postgresql_schema_text,
    .begin =
        "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = '250ms'; "
        "SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'",
    .health =
        "SELECT CASE WHEN pg_is_in_recovery() OR current_setting('transaction_read_only')::boolean THEN 'replica' "
        "WHEN relpersistence <> 'p' THEN 'unsafe' END FROM pg_class WHERE oid = 'onceguard_receipts'::regclass",
    .now = "floor(extract(epoch FROM clock_timestamp()))::bigint",
    .key_digest = "substr(receipt, 13, 32)",
    .body_size = "octet_length(body)",
    .on_any_conflict = "ON CONFLICT DO NOTHING",
    // DO NOTHING would write nothing, and so trust a row that a synchronous standby has not yet confirmed.
    .on_void_conflict = "ON CONFLICT (receipt) DO UPDATE SET void = onceguard_receipts.void",
    .delete_batch =
        "DELETE FROM onceguard_receipts WHERE receipt = ANY (ARRAY(SELECT receipt FROM onceguard_receipts WHERE {} "
        "ORDER BY receipt LIMIT {} FOR UPDATE SKIP LOCKED))"};

// The connection sets the isolation level and the lock waits. INSERT IGNORE would hide other errors too.
const Dialect mysql_dialect{.schema = mysql_schema_text,
                            .begin = "BEGIN",
                            .health =
                                "SELECT CASE WHEN @@read_only NOT IN ('0', 'OFF') THEN 'replica' WHEN EXISTS (SELECT 1 "
                                "FROM information_schema.tables "
                                "WHERE table_schema = DATABASE() AND table_name = 'onceguard_receipts' AND engine <> "
                                "'InnoDB') THEN 'unsafe' END",
                            .now = "UNIX_TIMESTAMP()",
                            .key_digest = "key_digest",
                            .body_size = "LENGTH(body)",
                            .on_any_conflict = "ON DUPLICATE KEY UPDATE void = void",
                            .on_void_conflict = "ON DUPLICATE KEY UPDATE void = void",
                            .delete_batch = "DELETE FROM onceguard_receipts WHERE {} ORDER BY receipt LIMIT {}"};

const Dialect sqlite_dialect{
    .schema = sqlite_schema_text,
    .begin = "BEGIN",
    .health = "SELECT NULL",
    .now = "CAST(strftime('%s', 'now') AS INTEGER)",
    .key_digest = "key_digest",
    .body_size = "length(CAST(body AS BLOB))",
    .on_any_conflict = "ON CONFLICT DO NOTHING",
    .on_void_conflict = "ON CONFLICT (receipt) DO NOTHING",
    .delete_batch =
        "DELETE FROM onceguard_receipts WHERE receipt IN (SELECT receipt FROM onceguard_receipts WHERE {} "
        "ORDER BY receipt LIMIT {})"};

const Dialect& dialect_named(std::string_view name) {
  if (name == "postgresql") return postgresql_dialect;
  return name == "mysql" ? mysql_dialect : sqlite_dialect;
}

}  // namespace onceguard::receipts
