"""A payment service on PostgreSQL that writes receipts. It runs as its own process, so that a run can kill it."""

import argparse
import asyncio
import os
import random
import re

import psycopg2

from postgresql_pool import Pool

POOL_SIZE = 32
SLOW_SHARE = 0.02  # of the payments, at each of the three places where one can be slow
INSERT_PAYMENT = "INSERT INTO payments VALUES (%(key)s, %(attempt)s, %(fence)s, %(receipt)s)"
INSERT_RECEIPT = "INSERT INTO onceguard_receipts (receipt, status, body) VALUES (%(receipt)s, 201, %(attempt)s)"
HEADERS = {"key": "Idempotency-Key", "attempt": "Attempt", "fence": "Onceguard-Fence", "receipt": "Onceguard-Receipt"}


def delay():
    """Usually zero. One delay in a hundred is longer than the two seconds that a check waits."""
    return min(0.02 * random.paretovariate(1), 4) if random.random() < SLOW_SHARE else 0


def sleep_statements():
    return [f"SELECT pg_sleep({seconds:f})"] if (seconds := delay()) else []


class PaymentService:
    def __init__(self, url, skip):
        self.pool = Pool(url, POOL_SIZE)
        self.skip = skip

    def transaction(self, has_receipt):
        """PostgreSQL runs the statements of one query as one transaction, and goes on if the service dies."""
        payment = [INSERT_PAYMENT] if self.skip != "payment" else []
        receipt = [INSERT_RECEIPT] if self.skip != "receipt" and has_receipt else []
        return "; ".join(payment + sleep_statements() + receipt + sleep_statements())

    async def pay(self, head):
        """Returns the status and the body. The body of a success is the attempt that made the payment."""
        headers = dict(re.findall(r"\n([\w-]+): (\S+)", head))
        values = {name: headers.get(header) for name, header in HEADERS.items()}
        try:
            await self.pool.execute(self.transaction(values["receipt"] is not None), values)
        except psycopg2.IntegrityError:
            return random.choice([409, 500]), ""  # a service may report a failed INSERT in either way
        except psycopg2.Error:
            return 500, ""
        if seconds := delay():
            await asyncio.sleep(seconds)
        return 201, values["attempt"]

    async def serve_connection(self, reader, writer):
        try:
            while True:
                head = (await reader.readuntil(b"\r\n\r\n")).decode()
                status, body = await self.pay(head) if head.startswith("POST /pay") else (200, "")
                writer.write(f"HTTP/1.1 {status} Status\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())
        except (OSError, EOFError):
            writer.transport.abort()


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("port", type=int)
    parser.add_argument("url")
    parser.add_argument("--skip", choices=["payment", "receipt"], help="leave out this INSERT, to test the ledger")
    arguments = parser.parse_args()
    parent = os.getppid()
    service = PaymentService(arguments.url, arguments.skip)
    async with await asyncio.start_server(service.serve_connection, "127.0.0.1", arguments.port, backlog=1024):
        while os.getppid() == parent:  # never outlive the run
            await asyncio.sleep(1)


if __name__ == "__main__":
    asyncio.run(main())
