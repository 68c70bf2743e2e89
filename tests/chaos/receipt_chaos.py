"""A chaos run with receipts: two gateways on one store, before a service on PostgreSQL whose table is the ledger."""

import asyncio
import sys
import time
from collections import Counter
from pathlib import Path
from random import Random

from databases import Postgresql
from harness import guard
from injector import FaultInjector
from payment_ledger import CREATE_TABLE, SELECT_ROWS, PaymentLedger
from payment_traffic import PaymentTraffic
from processes import Process
from redis_client import DirectLab
from waiting import eventually, unused_port

SERVICE = Path(__file__).with_name("payment_service.py")
REPLAY = guard("replay", lease="2s", wait="100ms")
PROBE = guard("lock", name="probe", match="/probe", key="header.Idempotency-Key")
# A short log shortens crash recovery.
DATABASE_SETTINGS = ["max_wal_size=64MB", "max_connections=200"]
LONGEST_DOUBT_SECONDS = 60


class ReceiptChaos(FaultInjector):
    probe_route = "POST /probe"
    recovery_streak = 1  # this run does not judge the time to recover

    def __init__(self, harness, form, seed, service_flags, has_receipts):
        super().__init__(harness, form, seed)
        self.database = Postgresql(harness, *DATABASE_SETTINGS)
        self.database.create_receipts()
        self.database.script(CREATE_TABLE)
        port = unused_port()
        self.service = Process([sys.executable, SERVICE, port, self.database.url, *service_flags], port, harness.folder)
        harness.callback(self.service.kill)
        replay = REPLAY | ({"receipts": self.database.url} if has_receipts else {})
        settings = {"upstream": f"http://127.0.0.1:{port}", "store": self.store.url, "log": "error"}
        self.gateways = [harness.gateway_with_admin(replay, PROBE, **settings) for _ in range(2)]
        self.ledger = PaymentLedger()
        ports = [gateway.port for gateway in self.gateways]
        self.traffic = PaymentTraffic(ports, self.ledger, Random(self.random.random()))
        self.last_wipe_by = 0  # a number of requests
        self.unknown_counts = []  # (seconds since the last fault, keys)

    def kill_the_service(self):
        self.service.kill()
        self.service.start()

    def kill_the_database(self):
        self.database.kill()
        self.database.start()

    def wipe_the_store(self):
        self.store.wipe()

    def kill_all_but_store(self):
        """No check can succeed at first, and the gateways forget which keys they had to check."""
        self.database.kill()
        self.service.kill()
        time.sleep(0.2)
        for gateway in self.gateways:
            gateway.kill()
        for part in [self.service, *self.gateways, self.database]:
            part.start()

    def fault_cycle(self):
        while True:
            yield self.kill_the_service, []
            if self.traffic.outcomes.total() < self.last_wipe_by:
                yield self.wipe_the_store, []
            for fault in [self.kill_the_database, *self.store.faults]:
                yield fault, []
            for fault in self.kill_a_gateway, self.pause_a_gateway:
                yield fault, [self.random.choice(self.gateways)]
            yield self.kill_all_but_store, []

    def inject_faults(self, requests, faults):
        # A wipe also removes unknown keys. So the run ends with a full store, and with the fault that leaves the most.
        self.last_wipe_by = requests * 0.75
        super().inject_faults(requests, faults - 1)
        self.inject(self.kill_all_but_store)

    def count_unknown_keys(self):
        keys = self.unsettled_keys()
        self.unknown_counts.append((time.monotonic() - self.history.faults[-1].began, len(keys)))
        return keys

    def await_no_unknown_keys(self, seconds):
        """A count that ends after the time limit clears no key."""
        deadline = self.history.faults[-1].began + seconds
        unknown = self.count_unknown_keys()
        while unknown and time.monotonic() < deadline:
            time.sleep(0.5)
            keys = self.count_unknown_keys()
            if time.monotonic() < deadline:
                unknown = keys
        self.ledger.check_unknown_keys(unknown, seconds)

    def check_the_table(self):
        self.service.kill()
        writers = "SELECT 1 FROM pg_stat_activity WHERE state = 'active' AND query LIKE 'INSERT%'"
        eventually(lambda: not self.database.query(writers))
        self.ledger.check_rows(self.database.query(SELECT_ROWS))
        self.voids = self.database.count("onceguard_receipts WHERE void")
        self.stored_keys = self.store.count_keys()

    async def run(self, scenario):
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self.traffic.run())
            try:
                await asyncio.to_thread(scenario, self)
            finally:
                self.traffic.stopping = True


def run_scenario(
    folder, form, scenario, seed=1, service_flags=(), has_receipts=True, longest_doubt=LONGEST_DOUBT_SECONDS
):
    """The callers keep calling until `scenario(chaos)` returns. It must inject at least one fault."""
    with DirectLab(folder) as harness:
        chaos = ReceiptChaos(harness, form, seed, service_flags, has_receipts)
        asyncio.run(chaos.run(scenario))
        chaos.await_no_unknown_keys(longest_doubt)
        chaos.check_the_table()
    return chaos


def run(folder, form, requests, faults, seed=1):
    return run_scenario(folder, form, lambda chaos: chaos.inject_faults(requests, faults), seed)


def report(chaos):
    ledger, traffic, faults = chaos.ledger, chaos.traffic, chaos.history.faults
    retried = sum(attempt.key in ledger.rows for attempt in ledger.not_done)
    print(f"  {traffic.outcomes.total():,} requests: {dict(traffic.outcomes.most_common())}")
    print(f"  {len(faults)} faults: {dict(Counter(fault.name for fault in faults))}")
    print(f"  {len(ledger.rows):,} payments are in the table, and {len(ledger.confirmed):,} were confirmed")
    print(f"  {chaos.voids:,} receipts were voided")
    print(f"  {len(ledger.not_done):,} attempts got not_done; a retry made the payment for {retried:,} of them")
    print(f"  {traffic.unknown_and_sent_once:,} payments got unknown and were never repeated")
    for seconds, count in chaos.unknown_counts[0], chaos.unknown_counts[-1]:
        print(f"  {count:,} keys were unknown or running {seconds:.1f} s after the last fault began")
    print(f"  {chaos.stored_keys:,} keys were in the store at the end")
    print(f"  {len(ledger.violations)} violations", *ledger.violations[:20], sep="\n    ", flush=True)
