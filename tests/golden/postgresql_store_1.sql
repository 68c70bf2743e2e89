CREATE TABLE onceguard_records (
  version bigint NOT NULL,
  previous_version bigint NOT NULL,
  fence bigint NOT NULL,
  expires bigint NOT NULL,
  unknown_from bigint,
  id text COLLATE "C" PRIMARY KEY,
  record bytea
) WITH (autovacuum_vacuum_scale_factor = 0.02);
CREATE INDEX onceguard_records_expiry ON onceguard_records (expires);
CREATE INDEX onceguard_records_not_done ON onceguard_records (id) WHERE unknown_from IS NOT NULL;
INSERT INTO onceguard_records VALUES (1, 0, 1800000000000001, 4000000000000000, NULL, 'replay:0000000000000000000000000000000000000000000000000000000000000000',
  '\x0103020001a0a1a2a3a4a5a6a7a8a9aaabacadaeaf0006651728988001000665172898800100066517ff2c2401000000141dd76000000e35fa931a0000000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f7061696400ff');
