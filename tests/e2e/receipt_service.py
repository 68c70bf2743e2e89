"""A service that writes receipts, and fails where a request's `Steps` header tells it to."""

import json
import threading
from contextlib import closing

from harness import guard
from waiting import TIMEOUT, eventually
from wire import reply

PAID = "begin commit 201"


class ReceiptService:
    """Steps: `begin` inserts a payment and its receipt, `pause` waits for resume(), and a number is a reply."""

    def __init__(self, harness, database):
        self.harness = harness
        self.database = database
        self.error_status = 500
        self.columns = {}  # of the receipt, in place of the usual ones
        self.gate = threading.Event()
        self.paused = self.finished = 0
        database.create_receipts()
        database.script("CREATE TABLE payments (receipt VARCHAR(255))")
        harness.upstream.handle = self.handle
        harness.callback(self.resume)

    def gateway(self, *outer_guards, store="memory", settings={}, **options):
        inner = guard("replay", **{"receipts": self.database.url} | options)
        return self.harness.gateway_with_admin(*outer_guards, inner, store=store, **settings)

    def payments(self):
        return self.database.count("payments")

    def await_pauses(self, count):
        eventually(lambda: self.paused >= count)

    def resume(self):
        self.gate.set()
        eventually(lambda: self.finished == len(self.harness.upstream.runs))

    def handle(self, wire, request):
        self.harness.upstream.runs.append(wire.read_body(request))
        try:
            with closing(self.database.connect()) as connection:
                for step in request.headers.get("Steps", PAID).split():
                    self.take(step, wire, connection, request.headers["Onceguard-Receipt"])
        except self.database.Error:
            wire.send(reply(self.error_status, {"error": "database"}, {"Connection": "close"}))
        finally:
            with self.harness.upstream.lock:
                self.finished += 1

    def take(self, step, wire, connection, receipt):
        body = json.dumps({"paid": receipt, "note": "茶壶 🫖 ' \\"}, ensure_ascii=False)
        if step == "begin":
            row = {"receipt": receipt, "status": 201, "body": body} | self.columns
            insert = f"INSERT INTO onceguard_receipts ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"
            self.database.execute(connection, "INSERT INTO payments VALUES (?)", receipt)
            self.database.execute(connection, insert, *row.values())
        elif step in ("commit", "rollback"):
            getattr(connection, step)()
        elif step == "pause":
            with self.harness.upstream.lock:
                self.paused += 1
            self.gate.wait(TIMEOUT)
        elif step == "reset":
            wire.reset()
        else:
            wire.send(reply(int(step), body.encode(), {"Connection": "close"}))


def pay(gateway, steps=PAID, key="k", **options):
    return gateway.call(key=key, headers={"Steps": steps}, **options)


def checks(gateway, result):
    return gateway.metrics()[f'receipt_checks_total{{guard="replay",result="{result}"}}']


def unknown_keys(gateway):
    return gateway.admin("GET /keys?state=unknown").json["keys"]
