-- The table of Onceguard's receipts, format 1. Create it in the database that does the work.
--
-- SQLite has no grants. Onceguard has to be able to write to the file and to its folder.
-- ON CONFLICT ROLLBACK undoes the whole transaction, even if the service ignores the error.
CREATE TABLE onceguard_receipts (
  receipt TEXT NOT NULL PRIMARY KEY ON CONFLICT ROLLBACK,
  void INTEGER NOT NULL DEFAULT 0,
  status INTEGER,
  headers TEXT,
  body TEXT,
  -- One receipt for each key.
  key_digest TEXT GENERATED ALWAYS AS (CASE WHEN NOT void THEN substr(receipt, 13, 32) END) UNIQUE ON CONFLICT ROLLBACK,
  CHECK (NOT void OR status IS NULL)
);
