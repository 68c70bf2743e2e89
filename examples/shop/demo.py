"""Sends a burst of one order to the shop, straight and then through the gateway in each mode. Then kills a shop
that writes receipts, before and after its commit.

Usage: python3 demo.py PATH_TO_ONCEGUARD
"""

import json
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path

from shop import Shop

HERE = Path(__file__).parent
BURST = 8
MAX_ATTEMPTS = 10


@dataclass(frozen=True)
class Reply:
    status: int
    outcome: str
    order: int | None
    detail: str

    def __str__(self) -> str:
        return f"{self.status}  {self.outcome:12} " + (f"order {self.order}" if self.order else self.detail)


def send_order(port: int, item: str = "teapot") -> Reply:
    headers = {"Content-Type": "application/json", "X-User": "u17", "Idempotency-Key": f"order-of-{item}"}
    with closing(HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        connection.request("POST", "/orders", json.dumps({"item": item}), headers)
        reply = connection.getresponse()
        body = json.load(reply)
    return Reply(reply.status, reply.headers.get("Onceguard-Outcome", ""), body.get("order"), body.get("detail", ""))


def send_with_retries(port: int, item: str) -> list[Reply]:
    replies = [send_order(port, item)]
    while not replies[-1].order and len(replies) < MAX_ATTEMPTS:
        time.sleep(1)
        replies.append(send_order(port, item))
    return replies


def show(title: str, shop: Shop, port: int, expected_orders: int) -> bool:
    shop.orders.clear()
    print(f"\n{title}")
    with ThreadPoolExecutor(BURST) as callers:
        replies = Counter(map(str, callers.map(send_order, [port] * BURST)))
    for reply, count in sorted(replies.items()):
        print(f"  {count} of {BURST} at once    {reply}")
    print(f"  1 more, later     {send_order(port)}")
    right = len(shop.orders) == expected_orders
    print(
        f"  The shop counted {len(shop.orders)}."
        + ("" if right else f" WRONG: it should have counted {expected_orders}.")
    )
    return right


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@contextmanager
def gateway(program: str, config: Path, shop_port: int) -> Iterator[int]:
    port = free_port()
    command = [program, "serve", "-c", str(config)]
    command += ["--listen", f"127.0.0.1:{port}", "--upstream", f"http://127.0.0.1:{shop_port}"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stderr
            first_line = process.stderr.readline()
            if '"listening"' not in first_line:
                sys.exit(f"The gateway did not start: {first_line}")
            yield port
        finally:
            process.terminate()


class ShopProcess:
    """Runs sqlite_shop.py."""

    def __init__(self, database: Path) -> None:
        self.database = database
        self.port = free_port()
        self.start()

    def start(self, *flags: str) -> None:
        command = [sys.executable, str(HERE / "sqlite_shop.py"), str(self.database), "--port", str(self.port), *flags]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        self.await_steps(Counter(listening=1))

    def await_steps(self, steps: Counter[str]) -> None:
        assert self.process.stdout
        seen: Counter[str] = Counter()
        while not seen >= steps:
            line = self.process.stdout.readline()
            if not line:
                sys.exit("The shop has stopped.")
            seen[line.strip()] += 1

    def kill(self) -> None:
        self.process.kill()  # SIGKILL
        self.process.communicate()

    def restart(self, *flags: str) -> None:
        self.kill()
        self.start(*flags)

    def orders_of(self, item: str) -> list[int]:
        with closing(sqlite3.connect(self.database)) as connection:
            return [number for (number,) in connection.execute("SELECT id FROM orders WHERE item = ?", [item])]


def show_crash(title: str, shop: ShopProcess, port: int, items: list[str], step: str) -> bool:
    print(f"\n{title}")
    shop.restart("--pause-at", step)
    with ThreadPoolExecutor(len(items)) as clients:
        results = clients.map(send_with_retries, [port] * len(items), items)
        # SQLite has one writer at a time, so only one order can be paused before its commit.
        shop.await_steps(Counter({"received": len(items), step: 1 if step == "inserted" else len(items)}))
        shop.restart()
    right = True
    for item, replies in zip(items, results):
        attempts = ", then ".join(f"{reply.status} {reply.outcome}" for reply in replies)
        print(f"  {item:8} {attempts}: order {replies[-1].order}")
        if (stored := shop.orders_of(item)) != [replies[-1].order]:
            print(f"  WRONG: the shop's orders of a {item} are {stored}.")
            right = False
    if right:
        print("  Each order is in the database once, and each client has its number.")
    return right


def show_receipts(program: str) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        config, database = Path(shutil.copy(HERE / "receipts.yaml", folder)), Path(folder, "shop.db")
        with closing(sqlite3.connect(database)) as connection:
            connection.executescript(subprocess.check_output([program, "schema", "sqlite"], text=True))
        shop = ShopProcess(database)
        try:
            with gateway(program, config, shop.port) as port:
                verdicts = [
                    show_crash(f"With receipts, kill -9 of the shop {meaning}", shop, port, items, step)
                    for meaning, items, step in [
                        ("before its commit: the clients are told to retry", ["kettle", "cup", "saucer"], "inserted"),
                        ("after its commit: the replies come from the receipts", ["jug", "tray", "spoon"], "committed"),
                    ]
                ]
        finally:
            shop.kill()
    return all(verdicts)


def show_modes(program: str) -> bool:
    with Shop(0) as shop:
        threading.Thread(target=shop.serve_forever, daemon=True).start()
        verdicts = [show("Straight to the shop", shop, shop.server_port, BURST + 1)]
        for mode, meaning, expected_orders in [
            ("lock", "one at a time, so the later one runs again", 2),
            ("window", "once in five seconds", 1),
            ("replay", "once, and every caller gets that reply", 1),
        ]:
            with gateway(program, HERE / f"{mode}.yaml", shop.server_port) as port:
                verdicts.append(show(f"Through the gateway, mode {mode}: {meaning}", shop, port, expected_orders))
        shop.shutdown()
    return all(verdicts)


if __name__ == "__main__":
    sys.exit(0 if all([show_modes(sys.argv[1]), show_receipts(sys.argv[1])]) else 1)
