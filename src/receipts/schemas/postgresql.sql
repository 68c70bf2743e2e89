-- The table of Onceguard's receipts, format 1. Create it in the database that does the work.
--
-- Grants, with your own names for the roles:
--   GRANT SELECT, INSERT, UPDATE ON onceguard_receipts TO service;
--   GRANT SELECT, INSERT, UPDATE, DELETE ON onceguard_receipts TO onceguard;
CREATE TABLE onceguard_receipts (
  receipt text COLLATE "C" PRIMARY KEY,
  void boolean NOT NULL DEFAULT false,
  status integer,
  headers text,
  body text,
  CHECK (NOT void OR status IS NULL)
);
-- One receipt for each key. These characters of a receipt are the digest of its key.
CREATE UNIQUE INDEX onceguard_receipts_key ON onceguard_receipts (substr(receipt, 13, 32)) WHERE NOT void;
