"""The upstream of a chaos run. It enters its work in the ledger, and fails on request."""

import asyncio
import re
import time

from ledger import LOCK_LEASE_SECONDS, Turn

SLOW_LOCKS = (b"0", b"1")  # their work outlasts the lease, so only renewals keep the next caller out


class Service:
    def __init__(self, ledger):
        self.ledger = ledger
        self.fault = None  # or "cut", or "stall"
        self.work = {}  # the timer of each thing that is to be done later

    def accept(self):
        return Connection(self)

    def after(self, seconds, function, *arguments):
        def finish():
            self.work.pop(finish).cancel()
            function(*arguments)

        self.work[finish] = asyncio.get_running_loop().call_later(seconds, finish)

    def finish_all(self):
        for finish in list(self.work):
            finish()


class Connection(asyncio.Protocol):
    def __init__(self, service):
        self.service = service
        self.ledger = service.ledger
        self.input = b""

    def connection_made(self, transport):
        self.transport = transport

    def data_received(self, data):
        self.input += data
        if not self.input.endswith(b"\r\n\r\n"):
            return
        head, self.input = self.input, b""
        if head.startswith(b"POST /probe"):  # spared every fault, so that it times only the gateway and the store
            self.answer(b"")
            return
        key = re.search(rb"Idempotency-Key: (\S+)", head)[1]
        fault = self.service.fault
        seconds = 2.5 if fault else 0.002
        if head.startswith(b"POST /lock"):
            if key in SLOW_LOCKS:
                seconds = max(seconds, 1.5 * LOCK_LEASE_SECONDS)
            fence = re.search(rb"Onceguard-Fence: (\d+)", head)[1]
            gateway, sent = re.search(rb"Sent: (\d+) (\S+)", head).groups()
            turn = Turn(key, int(fence), int(gateway), float(sent), is_cut=fault == "cut")
            self.ledger.enter(turn)
            self.service.after(seconds, self.leave, turn, time.monotonic())
        elif fault or len(self.ledger.replies) % 10 == 0:
            self.service.after(seconds, self.answer, self.ledger.pay(key))
        else:
            self.answer(self.ledger.pay(key))
        if fault == "cut":  # and the work goes on
            self.transport.abort()

    def leave(self, turn, began):
        self.ledger.leave(turn, time.monotonic() - began)
        self.answer(b"")

    def answer(self, body):
        if not self.transport.is_closing():
            self.transport.write(b"HTTP/1.1 201 Created\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))
