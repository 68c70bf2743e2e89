"""The stores of a chaos run fail only when they are told to, and are called usable only when they are."""

import itertools

from deployments import is_acknowledged
from harness import Harness
from topologies import replicated, sentinels
from waiting import eventually
from wire import connect


def ask(wire, command):
    wire.send(command + b"\r\nPING\r\n")
    return b"".join(itertools.takewhile(lambda line: line != b"+PONG\r\n", wire.input))


def test_sentinel_does_not_call_a_master_down_while_it_waits_to_reconnect(tmp_path):
    with Harness(tmp_path) as harness:
        (sentinel,) = sentinels(harness, replicated(harness)[0])
        # A reset drops the link to the master, as a failover does. One that comes just after a reconnection has the
        # longest wait for the next, and redis-cli starts too slowly to send it then.
        with connect(sentinel.port) as wire:
            for _ in range(3):
                assert ask(wire, b"SENTINEL RESET main") == b":1\r\n"
                eventually(lambda: b"disconnected" not in ask(wire, b"SENTINEL MASTER main"))
        assert "+sdown master" not in sentinel.text()


def test_a_replica_that_is_connected_and_silent_acknowledges_nothing(tmp_path):
    with Harness(tmp_path) as harness:
        master, replica = replicated(harness)
        eventually(lambda: is_acknowledged(master))
        replica.pause()
        assert not is_acknowledged(master)
