"""The time to list the unknown keys among a million others."""

import json
import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack
from statistics import median

from memory import send_keys
from rig import Rig, Server, free_port

KEYS = 1_000_000
UNKNOWN_KEYS = 100
TOKEN = "token-of-the-benchmark"


def list_unknown(admin: Server) -> set[str]:
    ids: set[str] = set()
    cursor = ""
    while cursor is not None:
        page = json.loads(admin.get(f"/keys?state=unknown&cursor={cursor}", {"Authorization": f"Bearer {TOKEN}"}))
        ids.update(key["id"] for key in page["keys"])
        cursor = page["next"]
    return ids


def leave_unknown(subject: Server) -> None:
    """The shop hangs up on these."""
    with ExitStack() as connections:
        for key in range(UNKNOWN_KEYS):
            connection = connections.enter_context(socket.create_connection(("127.0.0.1", subject.port)))
            connection.sendall(b"POST /orders HTTP/1.1\r\nHost: a\r\nHang-Up: 1\r\nIdempotency-Key: %d\r\n\r\n" % key)
            connection.recv(4096)


def of_each_store(rig: Rig) -> Iterator[tuple[str, float]]:
    stores = {"memory": "memory?max=4GiB", "SQLite": "sqlite:listed.db", "Redis": f"redis://127.0.0.1:{rig.redis.port}"}
    for name, store in stores.items():
        admin = Server(0, free_port())
        with rig.gateway("replay", store=store, admin={"listen": f"127.0.0.1:{admin.port}", "token": TOKEN}) as subject:
            sent = send_keys(rig, subject, KEYS // 2)
            leave_unknown(subject)
            send_keys(rig, subject, KEYS - sent)
            times = []
            for _ in range(9):
                began = time.monotonic()
                if (found := len(list_unknown(admin))) != UNKNOWN_KEYS:
                    raise RuntimeError(f"{found} unknown keys were listed")
                times.append(time.monotonic() - began)
            yield f"{name}: ms to list {UNKNOWN_KEYS} unknown keys among a million", median(times) * 1000
    rig.redis.ask("FLUSHALL", "SYNC")
