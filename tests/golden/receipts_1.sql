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
INSERT INTO onceguard_receipts (receipt, status, body) VALUES ('R14000000000ffc790186a75fee214367f13cf80550385b5f80bb4aeb61dee6b28004f47523133e2558bc667e8c4b0dd83412ae4c7ac', 201, '{"paid": 1}');
