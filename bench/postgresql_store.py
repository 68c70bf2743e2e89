"""The PostgreSQL store beside what a team would write itself. Both have 64 callers, and wait for the disk."""

import json
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from receipt_insert import ROOT, Postgresql, started
from rig import PROGRAMS, RECEIPT, Rig

SECONDS = 4
ROUNDS = 3
OWN_TABLE = """
CREATE TABLE idempotency (key text PRIMARY KEY, fingerprint text, reply text, expires timestamptz);
CREATE INDEX ON idempotency (expires);
"""
OWN_REQUEST = f"""\\set key random(1, {10**18})
INSERT INTO idempotency VALUES ('orders:' || :key, '{"f" * 32}', NULL, now() + '1 day') ON CONFLICT DO NOTHING;
UPDATE idempotency SET reply = '{RECEIPT}' WHERE key = 'orders:' || :key;
"""
FILL = """
INSERT INTO onceguard_records SELECT 1, 0, 1, 4e15 + n, NULL, 'orders:' || encode(sha256(n::text::bytea), 'hex'),
  repeat('x', 330)::bytea FROM generate_series(1, 1000000) AS n
"""
# Format 1, replay, unknown; a record that expires in the far future; and then its fingerprint.
MAKE_UNKNOWN = f"""
UPDATE onceguard_records SET unknown_from = 0, record = '\\x0103030000{"00" * 48}{4 * 10**15:016x}{"00" * 32}'
WHERE expires > 4e15 AND expires % 10000 = 0
"""


def listing_ms(server: Postgresql) -> float:
    began = time.monotonic()
    command = [str(PROGRAMS / "onceguard"), "keys", "list", "--state=unknown", f"--store={server.url}"]
    if (found := len(subprocess.check_output(command).splitlines())) != 100:
        raise RuntimeError(f"{found} unknown keys were listed")
    return (time.monotonic() - began) * 1000


def own_rate(server: Postgresql) -> float:
    server.query("TRUNCATE idempotency")
    flags = ["--no-vacuum", "--client=64", "--protocol=prepared", f"--time={SECONDS}", "--file=-"]
    output = subprocess.check_output(
        [str(server.programs / "pgbench"), *flags, server.url], input=OWN_REQUEST, text=True
    )
    return float(re.findall(r"tps = ([\d.]+)", output)[0])


def our_rate(server: Postgresql) -> float:
    command = [str(PROGRAMS / "benchmarks"), "--benchmark_filter=postgresql", f"--benchmark_min_time={SECONDS}"]
    environment = {"ONCEGUARD_BENCH_POSTGRESQL": server.url}
    output = subprocess.check_output([*command, "--benchmark_format=json"], env=environment, text=True)
    (result,) = json.loads(output)["benchmarks"]
    return float(result["items_per_second"])


def rates(_rig: Rig) -> Iterator[tuple[str, float]]:
    with tempfile.TemporaryDirectory() as folder, started(Path(folder)) as server:
        server.query(OWN_TABLE + (ROOT / "src/stores/postgresql/schema.sql").read_text())
        pairs = []
        for _ in range(ROUNDS):
            server.query("TRUNCATE onceguard_records")
            pairs.append((own_rate(server), our_rate(server)))
        yield "INSERT and UPDATE by pgbench: requests a second", median(own for own, _ in pairs)
        yield "Onceguard: requests a second", median(ours for _, ours in pairs)
        for statement in [FILL, MAKE_UNKNOWN, "VACUUM ANALYZE", "CHECKPOINT"]:
            server.query(statement)
        yield "ms to list 100 unknown keys among a million", median(listing_ms(server) for _ in range(ROUNDS))
        yield "MiB for a million keys", int(
            server.query("SELECT pg_total_relation_size('onceguard_records')")
        ) / 2**20
        yield "Onceguard, with a million live keys: requests a second", median(our_rate(server) for _ in range(ROUNDS))
