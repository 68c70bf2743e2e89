"""Waiting for conditions, and finding ports."""

import itertools
import os
import socket
import time

TIMEOUT = 30  # seconds; only a failing test waits this long

# Each process has its own ports, below those that the kernel picks for outgoing connections. A Redis Cluster node
# also takes the port 10,000 above its own.
_ports = itertools.cycle(range(12000 + os.getpid() % 40 * 250, 12250 + os.getpid() % 40 * 250))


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
