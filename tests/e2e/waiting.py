"""Waiting for conditions, and finding ports."""

import itertools
import os
import socket
import time

TIMEOUT = 30  # seconds; only a failing test waits this long

# Each process has its own block of ports, below those that the kernel picks for outgoing connections. A Redis Cluster
# node also takes the port 10,000 above its own. Two workers' process ids could give the same block, so the workers of
# one run count from their parent's.
_worker = os.environ.get("PYTEST_XDIST_WORKER")
_block = (os.getppid() + int(_worker.removeprefix("gw")) if _worker else os.getpid()) % 40
_ports = itertools.cycle(range(12000 + _block * 250, 12250 + _block * 250))


def eventually(condition, seconds=TIMEOUT):
    deadline = time.monotonic() + seconds
    while True:
        if result := condition():
            return result
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)


def unused_port():
    for port in _ports:
        try:
            with socket.create_server(("127.0.0.1", port)), socket.create_server(("127.0.0.1", port + 10000)):
                return port
        except OSError:
            pass


def accepts(port):
    try:
        socket.create_connection(("127.0.0.1", port)).close()
    except ConnectionError:
        return False
    return True
