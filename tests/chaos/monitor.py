"""Probes that take a renewal's path, through a gateway's loop to the store, to show when that path is slow."""

import asyncio
import itertools

from traffic import exchange

CONNECTIONS = 8  # to each gateway; each stays on one loop, and this many very likely reach both
INTERVAL_SECONDS = 0.2  # a delay that lets a lease lapse still makes a probe slow


class Monitor:
    def __init__(self, ports, history):
        self.ports = ports
        self.history = history
        self.keys = itertools.count()

    async def run(self):
        """Runs until it is cancelled."""
        await asyncio.gather(*(self.watch(port) for port in self.ports * CONNECTIONS))

    async def watch(self, port):
        while True:
            try:
                await self.probe_on_one_connection(port)
            except (OSError, EOFError):
                self.history.note_bad_probe(port)
                await asyncio.sleep(INTERVAL_SECONDS)

    async def probe_on_one_connection(self, port):
        with self.history.probe(port):
            reader, writer = await asyncio.open_connection("127.0.0.1", port)
        try:
            while True:
                with self.history.probe(port):
                    outcome, _ = await exchange(reader, writer, port, b"probe", next(self.keys))
                if outcome != "executed":
                    self.history.note_bad_probe(port)
                await asyncio.sleep(INTERVAL_SECONDS)
        finally:
            writer.transport.abort()
