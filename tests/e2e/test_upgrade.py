"""Requests that version 0.1 digests in another way, against the records that it stored for them."""

import json
import socket
import struct
import time

import pytest

from harness import guard
from processes import ROOT

GZIPPED = bytes.fromhex("1f8b08000100000002ffab56ca4c51b252503254aa0500c1aedbc30b000000")  # {"id": "1"}
GZIP = {"Content-Encoding": "gzip", "Content-Type": "application/json"}
FIELD = '--B\r\nContent-Disposition: form-data; name="a"\r\n'
BODIES = {
    "gzip": (GZIPPED, GZIP),
    "related": ("--B\r\nContent-ID: 1\r\n\r\nx\r\n--B--", {"Content-Type": "multipart/related; boundary=B"}),
    "empty field": (FIELD + "\r\n--B--", {"Content-Type": "multipart/form-data; boundary=B"}),
    "stray semicolon": (FIELD + "\r\nx\r\n--B--", {"Content-Type": "multipart/form-data; ; boundary=B"}),
}
# A guard, or None for the starter file; and a request.
CASES = {
    f"{name} in {role}": (settings, ("POST /pay", *body))
    for name, body in BODIES.items()
    for role, settings in [("a key", guard("window", ttl="1h")), ("a fingerprint", guard("replay"))]
} | {
    "gzip in a replay key": (guard("replay", key="body"), ("POST /pay", GZIPPED, GZIP)),
    "a fallback from gzip": (guard("replay", key="json.id|none", fingerprint="none"), ("POST /pay", GZIPPED, GZIP)),
    "parameters": (guard("replay", match="/accounts/*"), ("POST /accounts/a;1",)),
    "an encoded slash": (guard("window", ttl="1h", match=["/api/{what}", "/**"]), ("POST /API%2Fpay",)),
    "the starter file": (None, ("POST /pay",)),
}
GOLDEN = ROOT / "tests/golden/records_of_0.1.json"


def serve(harness, settings, store):
    if settings is None:
        return harness.serve("--upstream", harness.upstream.url, "--store", store)
    return harness.gateway(settings, store=store)


def plant(redis, key, record):
    """Stores the record with a new expiry, which is its bytes 53 to 61."""
    record = record[:53] + struct.pack(">Q", int((time.time() + 3600) * 1e6)) + record[61:]
    with socket.create_connection(("127.0.0.1", redis.port)) as connection:
        words = [b"SET", key.encode(), record]
        connection.sendall(b"*3\r\n" + b"".join(b"$%d\r\n%s\r\n" % (len(word), word) for word in words))
        assert connection.recv(5) == b"+OK\r\n"


@pytest.mark.parametrize("name", CASES)
def test_what_was_stored_is_still_found(harness, upstream, redis, redis_url, name):
    settings, request = CASES[name]
    key, record = json.loads(GOLDEN.read_text())[name]
    gateway = serve(harness, settings, redis_url)
    plant(redis, key, bytes.fromhex(record))
    for _ in range(2):
        assert gateway.call(*request, key="k").outcome == ("duplicate" if "window" in key else "replayed")
    assert (upstream.runs, redis.records()) == ([], [key])

    # An old gateway on the same store looks for its own key. One that other requests share is not made again.
    redis.ask("FLUSHALL")
    assert gateway.call(*request, key="k").outcome == "executed"
    assert redis.ask("EXISTS", key) == ("0" if "fallback" in name else "1")


def test_a_fallback_key_of_this_version_does_not_answer_a_compressed_request(harness):
    settings, request = CASES["a fallback from gzip"]
    gateway = harness.gateway(settings)
    assert gateway.call(body={"no": "id"}).outcome == "executed"
    assert gateway.call(*request).outcome == "executed"
