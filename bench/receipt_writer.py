"""Inserts the receipts of the benchmark's shop, which is an nginx and can only log them."""

import os
import sqlite3
import subprocess
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from rig import OTHER_CORE, PROGRAMS


def copy_receipts(log: Path, file: Path, stop: threading.Event) -> None:
    os.sched_setaffinity(0, [OTHER_CORE])  # this thread alone
    with log.open() as lines, closing(sqlite3.connect(file)) as database:
        database.execute("PRAGMA synchronous = OFF")
        lines.seek(0, 2)
        unfinished = ""
        while not stop.wait(0.1):
            *receipts, unfinished = (unfinished + lines.read()).split("\n")
            with database:
                database.executemany("INSERT INTO onceguard_receipts (receipt) VALUES (?)", zip(receipts))


@contextmanager
def receipts_from(log: Path) -> Iterator[Path]:
    """Gives a SQLite file that has each logged receipt a moment later, as from a service that commits last."""
    file = log.with_name("shop.db")
    for old in log.parent.glob("shop.db*"):
        old.unlink()
    with closing(sqlite3.connect(file)) as database:
        database.execute("PRAGMA journal_mode = WAL")
        database.executescript(subprocess.check_output([PROGRAMS / "onceguard", "schema", "sqlite"], text=True))
    stop = threading.Event()
    writer = threading.Thread(target=copy_receipts, args=(log, file, stop))
    writer.start()
    try:
        yield file
    finally:
        stop.set()
        writer.join()
