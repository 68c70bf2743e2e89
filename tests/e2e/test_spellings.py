"""Requests that are spelled differently, and whether they are the same."""

import gzip
import zlib

import pytest

from harness import guard

GZIP = {"Content-Encoding": "gzip", "Content-Type": "application/json"}


def test_a_compressed_body_is_read_inflated_and_sent_as_it_came(harness, upstream):
    gateway = harness.gateway(guard("replay", key="json.id"), limits={"body": "100KiB"})
    text = b'{"id": "e1", "n": 1}'
    first = gzip.compress(text, mtime=1)
    assert (gateway.call(body=first, headers=GZIP).outcome, upstream.runs[0].body) == ("executed", first)
    repeats = [
        (gzip.compress(text, mtime=2), "X-GZIP"),
        (gzip.compress(text[:5]) + gzip.compress(text[5:]), "gzip, identity"),
        (zlib.compress(text), "deflate"),
        (zlib.compress(text, wbits=-15), "deflate"),
        (b'{"n":1,"id":"e1"}', "identity"),
    ]
    for body, encoding in repeats:
        assert gateway.call(body=body, headers=GZIP | {"Content-Encoding": encoding}).outcome == "replayed", encoding
    assert gateway.call(body=first[:-3], headers=GZIP).outcome == "key_missing"
    assert gateway.call(body=gzip.compress(b" " * 20_000_000), headers=GZIP).verdict == (413, "too_large")


def test_an_encoded_slash_meets_the_guard_of_the_plain_path(harness):
    gateway = harness.gateway(guard("window", match=["POST /api/pay", "POST /files/*"], **{"except": "/files/a/b"}))
    targets = ["/api/pay", "/api%2fpay", "/api/x%2F..%2Fpay", "/files/a%2Fb", "/files/a%2Fb"]
    outcomes = [gateway.call(f"POST {target}").outcome for target in targets]
    assert outcomes == ["executed", "duplicate", "duplicate", "executed", "duplicate"]


@pytest.mark.parametrize("fingerprint", ["path", "param.id"])
def test_a_segments_parameters_count_in_a_fingerprint(pair, fingerprint):
    a, b = pair(guard("replay", match="POST /accounts/{id}", fingerprint=fingerprint))
    for first, other in [("a;1", "a;2"), ("a", "a;1"), ("a;1", "a")]:
        assert a.call(f"POST /accounts/{first}", key=first + other).outcome == "executed"
        assert b.call(f"POST /accounts/{other}", key=first + other).outcome == "mismatch"
        assert b.call(f"POST /accounts;v=1/{first}", key=first + other).outcome == "replayed"


def test_hosts(harness):
    gateway = harness.gateway(guard("window", key="host", hosts=["A.test", "[::1]"]))
    hosts = ["a.test", "A.TEST.:8080", "[::1]:80", "b.test"]
    assert [gateway.call(headers={"Host": it}).outcome for it in hosts] == ["executed", "duplicate", "executed", None]
    assert gateway.call("POST http://a.test/pay", headers={"Host": "b.test"}).outcome == "duplicate"


def test_the_starter_file_gives_no_host_the_reply_of_another(harness):
    gateway = harness.serve("--upstream", harness.upstream.url)
    outcomes = [gateway.call(key="k", headers={"Host": host}).outcome for host in ["a.test", "b.test", "a.test"]]
    assert outcomes == ["executed", "mismatch", "replayed"]
