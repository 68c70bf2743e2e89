"""Callers that repeat themselves, at any gateway, and hang up after two seconds."""

import asyncio
import re
import time
from collections import Counter

LOCKS = 16
REQUEST = b"POST /%s HTTP/1.1\r\nHost: a\r\nIdempotency-Key: %d\r\nSent: %d %f\r\nContent-Length: 0\r\n\r\n"


async def read_reply(reader):
    """Returns the status, the outcome and the body."""
    head = await reader.readuntil(b"\r\n\r\n")
    body = await reader.readexactly(int(re.search(rb"Content-Length: (\d+)", head)[1]))
    return int(head[9:12]), re.search(rb"Onceguard-Outcome: (\w+)", head)[1].decode(), body


async def exchange(reader, writer, port, route, key):
    """Returns the outcome and the body. The upstream learns from `Sent` which gateway was called, and when."""
    writer.write(REQUEST % (route, key, port, time.monotonic()))
    _, outcome, body = await read_reply(reader)
    return outcome, body


class Traffic:
    callers = 64

    def __init__(self, ports, ledger, random):
        self.ports = ports
        self.ledger = ledger
        self.random = random
        self.payments = 1
        self.outcomes = Counter()
        self.stopping = False

    async def run(self):
        await asyncio.gather(*(self.call_until_stopped(self.ports[n % len(self.ports)]) for n in range(self.callers)))

    def choose(self):
        draw = self.random.random()
        if draw < 0.1:
            return b"lock", self.random.randrange(LOCKS)
        if draw < 0.45:
            self.payments += 1
            return b"pay", self.payments
        return b"pay", self.choose_repeat(draw)

    def choose_repeat(self, draw):
        """The key of a payment that was sent just now, a short time ago, or at any time since the start."""
        reach = 4 if draw < 0.6 else 2000 if draw < 0.85 else self.payments
        return max(1, self.payments - self.random.randrange(reach))

    async def call_until_stopped(self, port):
        while not self.stopping:
            try:
                reader, writer = await asyncio.open_connection("127.0.0.1", port)
            except OSError:
                await asyncio.sleep(0.05)
                continue
            try:
                while not self.stopping:
                    await self.call(reader, writer, port)
            except (OSError, EOFError):
                self.outcomes["no reply"] += 1
            finally:
                writer.transport.abort()

    async def call(self, reader, writer, port):
        route, key = self.choose()
        async with asyncio.timeout(2):
            outcome, body = await exchange(reader, writer, port, route, key)
        self.outcomes[outcome] += 1
        if route == b"pay" and outcome in ("executed", "replayed"):
            self.ledger.check_reply(b"%d" % key, body)
        elif outcome == "store_unavailable":
            await asyncio.sleep(0.1)
