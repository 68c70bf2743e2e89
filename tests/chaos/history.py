"""When each gateway had a reason to miss a renewal: a fault of the run, or a machine too busy to serve it."""

import math
import time
from contextlib import contextmanager
from dataclasses import dataclass

from ledger import LOCK_LEASE_SECONDS

# A lease is renewed after a third of its length, so it lapses only after a delay of twice this.
SLOW_SECONDS = LOCK_LEASE_SECONDS / 3


@dataclass
class Fault:
    name: str
    gateways: list  # the ports of those whose renewals it can stop
    began: float
    ended: float = math.inf


class History:
    def __init__(self):
        self.faults = []
        self.open_probes = []  # (gateway, when it was sent)
        self.last_bad_probe = {}  # when it ended, for each gateway

    @contextmanager
    def fault(self, name, gateways):
        self.faults.append(fault := Fault(name, gateways, time.monotonic()))
        yield fault
        fault.ended = time.monotonic()

    @contextmanager
    def probe(self, gateway):
        sent = time.monotonic()
        self.open_probes.append((gateway, sent))
        try:
            yield
        finally:
            self.open_probes.remove((gateway, sent))
            if time.monotonic() - sent > SLOW_SECONDS:
                self.note_bad_probe(gateway)

    def note_bad_probe(self, gateway):
        self.last_bad_probe[gateway] = time.monotonic()

    def trouble_at(self, gateway, since):
        for fault in self.faults:
            if gateway in fault.gateways and fault.ended >= since:
                return fault.name
        is_late = any(port == gateway and time.monotonic() - sent > SLOW_SECONDS for port, sent in self.open_probes)
        return "slow or failed probe" if is_late or self.last_bad_probe.get(gateway, -math.inf) >= since else None
