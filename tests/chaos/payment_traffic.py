"""Callers that number each attempt, and never repeat some of their payments."""

import asyncio
import itertools
import time

from payment_ledger import Attempt
from traffic import Traffic, read_reply

REQUEST = b"POST /pay HTTP/1.1\r\nHost: a\r\nIdempotency-Key: %d\r\nAttempt: %d\r\nContent-Length: 0\r\n\r\n"
TIMEOUT_SECONDS = 3  # longer than a check


def is_sent_once(key):
    """No repeat checks such a key, so only the background check can settle it."""
    return key % 4 == 0


class PaymentTraffic(Traffic):
    def __init__(self, ports, ledger, random):
        super().__init__(ports, ledger, random)
        self.attempts = itertools.count(1)
        self.unknown_and_sent_once = 0

    def choose_key(self):
        draw = self.random.random()
        if draw < 0.35:
            self.payments += 1
            return self.payments
        key = self.choose_repeat(draw)
        return key - 1 if is_sent_once(key) else key

    async def call(self, reader, writer, port):
        attempt = Attempt(self.choose_key(), next(self.attempts), time.time_ns() // 1000)
        writer.write(REQUEST % (attempt.key, attempt.id))
        async with asyncio.timeout(TIMEOUT_SECONDS):
            status, outcome, body = await read_reply(reader)
        self.outcomes[f"executed {status}" if outcome == "executed" else outcome] += 1
        self.unknown_and_sent_once += outcome == "unknown" and is_sent_once(attempt.key)
        self.ledger.note_reply(attempt, status, outcome, body)
        if status >= 500:
            await asyncio.sleep(0.1)
