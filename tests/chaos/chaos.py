"""Drives two real gateways and a real store through faults, and checks the promises against the upstream's ledger."""

import argparse
import asyncio
import itertools
import sys
import tempfile
import time
from pathlib import Path
from random import Random

from deployments import DEPLOYMENTS
from history import History
from harness import guard
from ledger import LOCK_LEASE_SECONDS, Ledger
from monitor import Monitor
from redis_client import DirectLab
from service import Service
from traffic import Traffic
from waiting import eventually

REPLAY = guard("replay", lease="2s", wait="100ms")
LOCK = guard("lock", match="/lock", key="header.Idempotency-Key", lease=f"{LOCK_LEASE_SECONDS}s", wait="20ms")
PROBE = guard("lock", name="probe", match="/probe", key="header.Idempotency-Key")
STREAK = 12  # successes in a row, which is enough to meet each loop and, very likely, each shard
LONGEST_RUN_SECONDS = 1800
LONGEST_RECOVERY_SECONDS = 2


class Chaos:
    def __init__(self, harness, form, seed):
        self.harness = harness
        self.random = Random(seed)
        self.store = DEPLOYMENTS[form](harness, self.random)
        self.history = History()
        self.ledger = Ledger(self.history)
        self.service = Service(self.ledger)
        self.slowest_recovery = 0
        self.probes = itertools.count()

    def kill_a_gateway(self, gateway):
        gateway.kill()
        gateway.start()

    def pause_a_gateway(self, gateway):
        gateway.pause()
        time.sleep(self.random.uniform(0.2, 2.5))
        gateway.resume()

    def cut_the_upstream(self, fault="cut"):
        self.service.fault = fault
        time.sleep(0.05)
        self.service.fault = None

    def stall_the_upstream(self):
        self.cut_the_upstream("stall")

    def fault_cycle(self):
        """Yields each fault, its arguments, and the ports of the gateways whose renewals it can stop."""
        while True:
            for fault in self.store.faults:
                yield fault, [], [gateway.port for gateway in self.gateways]
            for fault in self.kill_a_gateway, self.pause_a_gateway:
                gateway = self.random.choice(self.gateways)
                yield fault, [gateway], [gateway.port]
            # A cut ends the renewals of only the turns that it hits, and the upstream marks those. A stall ends none.
            for fault in self.cut_the_upstream, self.stall_the_upstream:
                yield fault, [], []

    def time_to_recover(self):
        eventually(self.store.is_usable, 120)
        began = last_failure = time.monotonic()
        streak = 0
        while streak < STREAK * len(self.gateways):
            if self.gateways[streak % len(self.gateways)].call(key=f"probe-{next(self.probes)}").outcome == "executed":
                streak += 1
            else:
                streak, last_failure = 0, time.monotonic()
                assert last_failure - began < 60, "the gateways did not recover"
        return last_failure - began

    def await_requests(self, count):
        eventually(lambda: self.traffic.outcomes.total() >= count, LONGEST_RUN_SECONDS)

    def inject_faults(self, requests, faults):
        for number, (fault, arguments, ports) in zip(range(faults), self.fault_cycle()):
            self.await_requests(requests * (number + 1) / (faults + 1))
            with self.history.fault(fault.__name__, ports) as record:
                fault(*arguments)
                seconds = self.time_to_recover()
            self.slowest_recovery = max(self.slowest_recovery, seconds)
            print(
                f"  {self.traffic.outcomes.total():9,} requests  {record.name:20}"
                f" lasted {record.ended - record.began:5.2f} s, of which recovery {seconds:.2f} s",
                flush=True,
            )
        self.await_requests(requests)

    async def run(self, scenario, lock, traffic):
        server = await asyncio.get_running_loop().create_server(self.service.accept, "127.0.0.1", 0, backlog=1024)
        settings = {"upstream": f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", "log": "error"}
        self.gateways = [self.harness.gateway(REPLAY, lock, PROBE, store=self.store.url, **settings) for _ in range(2)]
        ports = [gateway.port for gateway in self.gateways]
        self.traffic = traffic(ports, self.ledger, Random(self.random.random()))
        async with server, asyncio.TaskGroup() as tasks:
            monitor = tasks.create_task(Monitor(ports, self.history).run())
            callers = tasks.create_task(self.traffic.run())
            try:
                await asyncio.to_thread(scenario, self)
            finally:
                self.traffic.stopping = True
                while not callers.done():  # slow work would only delay the end
                    self.service.finish_all()
                    await asyncio.wait([callers], timeout=0.05)
                monitor.cancel()


def run_scenario(folder, form, scenario, seed=1, lock=LOCK, traffic=Traffic):
    """The callers keep calling until `scenario(chaos)` returns."""
    with DirectLab(folder) as harness:
        chaos = Chaos(harness, form, seed)
        asyncio.run(chaos.run(scenario, lock, traffic))
    return chaos


def run(folder, form, requests, faults, seed=1):
    return run_scenario(folder, form, lambda chaos: chaos.inject_faults(requests, faults), seed)


def report(chaos):
    ledger = chaos.ledger
    print(f"  {chaos.traffic.outcomes.total():,} requests: {dict(chaos.traffic.outcomes.most_common())}")
    print(f"  {len(chaos.history.faults)} faults; the slowest recovery took {chaos.slowest_recovery:.2f} s")
    print(f"  {len(ledger.replies):,} payments and {ledger.lock_turns:,} lock turns ran")
    print(f"  {ledger.long_turns:,} long turns outlasted their lease and met no fault")
    print(f"  {ledger.overlaps.total():,} overlaps: {dict(ledger.overlaps.most_common())}")
    print(f"  {len(ledger.violations)} violations", *ledger.violations[:20], sep="\n    ", flush=True)


def main():
    parser = argparse.ArgumentParser(
        "./run chaos", description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument(
        "--stores", nargs="+", choices=DEPLOYMENTS, default=list(DEPLOYMENTS), help="one after the other"
    )
    parser.add_argument("--requests", type=int, default=250_000, help="for each store, at least")
    parser.add_argument("--faults", type=int, default=25, help="for each store")
    parser.add_argument("--seed", type=int, default=1, help="for the choices; the timing still varies")
    arguments = parser.parse_args()
    kept = True
    for form in arguments.stores:
        print(form, flush=True)
        with tempfile.TemporaryDirectory() as folder:
            chaos = run(Path(folder), form, arguments.requests, arguments.faults, arguments.seed)
        report(chaos)
        kept &= not chaos.ledger.violations and chaos.slowest_recovery <= LONGEST_RECOVERY_SECONDS
    return kept


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
