"""Malformed, oversized and slow requests: each is refused, reaches no upstream and holds no key."""

import itertools
import resource
import select
import subprocess

import pytest

from harness import guard
from waiting import TIMEOUT, eventually
from wire import chunk, head, reply, request

POST = b"POST /pay HTTP/1.1\r\nHost: a\r\n"
CHUNKED = POST + b"Transfer-Encoding: chunked\r\n\r\n"
MALFORMED = {
    "length, then chunks": POST + b"Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
    "chunks, then length": POST + b"Transfer-Encoding: chunked\r\nContent-Length: 5\r\n\r\n0\r\n\r\n",
    "another coding, then length": POST + b"Transfer-Encoding: identity\r\nContent-Length: 1\r\n\r\nx",
    "a coding under chunks": POST + b"Transfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n",
    "chunked twice": POST + b"Transfer-Encoding: chunked\r\n" * 2 + b"\r\n0\r\n\r\n",
    "chunks in HTTP/1.0": b"POST /pay HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
    "two lengths": POST + b"Content-Length: 1\r\nContent-Length: 2\r\n\r\nxx",
    "a signed length": POST + b"Content-Length: +1\r\n\r\nx",
    "a length past 64 bits": POST + b"Content-Length: 18446744073709551617\r\n\r\nx",
    "a space before the colon": POST + b"Content-Length : 1\r\n\r\nx",
    "bare line feeds": b"POST /pay HTTP/1.1\nHost: a\n\n",
    "a bare carriage return": POST + b"A: b\rContent-Length: 1\r\n\r\nx",
    "a null in a value": POST + b"A: b\0c\r\n\r\n",
    "no host": b"POST /pay HTTP/1.1\r\n\r\n",
    "two hosts": POST + b"Host: b\r\n\r\n",
    "a path in the host": b"POST /pay HTTP/1.1\r\nHost: a/b\r\n\r\n",
    "a target that is no path": b"POST pay HTTP/1.1\r\nHost: a\r\n\r\n",
    "HTTP/2": b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n",
    "a TLS handshake": b"\x16\x03\x01\x02\x00\x01",
    "a chunk size that is no number": CHUNKED + b"zz\r\n",
    "a chunk size past 64 bits": CHUNKED + b"10000000000000001\r\nx\r\n0\r\n\r\n",
    "a chunk that is too long": CHUNKED + b"1\r\nxx\r\n0\r\n\r\n",
    "a bare line feed in a chunk's line": CHUNKED + b"1;a\nb\r\nx\r\n0\r\n\r\n",
}


@pytest.mark.parametrize("mode", ["lock", "window"])
def test_a_malformed_request_gets_400_and_its_connection_closes(harness, upstream, mode):
    gateway = harness.gateway(guard(mode))
    for name, data in MALFORMED.items():
        with gateway.connect().send(data) as caller:
            answer = caller.read()
            assert (answer.verdict, answer.json["code"], caller.has_ended()) == ((400, None), "malformed", True), name
    assert upstream.connections == 0
    assert gateway.call().outcome == "executed"


def test_an_endless_chunk_line_or_trailer_is_refused(harness):
    gateway = harness.gateway(guard("window"))
    for start in [b"1;", b"0\r\nTrailer: "]:
        assert gateway.connect().send(CHUNKED + start + b"x" * 20_000).read().status == 400


def test_connect_is_refused(harness):
    assert harness.gateway(guard("lock")).call("CONNECT shop.test:443").status == 501


def test_the_head_limit_is_exact_and_refuses_before_the_head_ends(harness):
    gateway = harness.gateway(guard("lock"), limits={"headers": "100KiB"})
    padding = 100 * 1024 - len(request("GET /", headers={"A": "", "B": "x" * 50_000}))
    assert gateway.call("GET /", headers={"A": "x" * padding, "B": "x" * 50_000}).status == 201
    assert gateway.call("GET /", headers={"A": "x" * (padding + 1), "B": "x" * 50_000}).status == 431
    assert gateway.connect().send(b"GET /" + b"x" * 110_000).read().status == 431


def test_the_body_limit_is_exact_and_refuses_before_the_excess_is_read(harness, upstream):
    gateway = harness.gateway(guard("window"), limits={"body": "1KiB"})
    announced = gateway.connect().send(request(body=bytes(1025), headers={"Expect": "100-continue"})[:-1025]).read()
    assert (announced.verdict, announced.headers["Connection"]) == ((413, "too_large"), "close")
    assert gateway.connect().send(CHUNKED + chunk(bytes(1025))).read().outcome == "too_large"
    assert gateway.call(body=bytes(20_000_000)).outcome == "too_large"
    assert upstream.connections == 0
    assert gateway.call(body=bytes(1024)).outcome == "executed"


def test_a_lock_that_reads_no_body_has_no_body_limit(harness, upstream):
    gateway = harness.gateway(guard("lock"), limits={"body": "1KiB", "buffered": "1KiB"})
    assert gateway.call(body=bytes(3_000_000)).outcome == "executed"
    assert len(upstream.runs[0].body) == 3_000_000


@pytest.mark.parametrize("size, then", [(1024, (200, "replayed")), (1025, (410, "reply_unavailable"))])
@pytest.mark.parametrize("chunked", [False, True])
def test_a_reply_over_its_limit_is_delivered_but_not_stored(harness, upstream, size, then, chunked):
    gateway = harness.gateway(guard("replay"), limits={"reply": "1KiB"})
    in_chunks = head("HTTP/1.1 200 OK", {"Transfer-Encoding": "chunked"}) + chunk(bytes(size)) + chunk(b"")
    upstream.always(in_chunks if chunked else reply(200, bytes(size)))
    assert gateway.call(key="k").body == bytes(size)
    assert gateway.call(key="k").verdict == then


@pytest.mark.threaded
def test_past_the_buffered_limit_the_answer_is_overloaded(harness, upstream):
    gateway = harness.gateway(guard("replay"), limits={"buffered": "300KiB"})
    with gateway.connect().send(request(body=bytes(200_000), key="slow")[:-1]):
        probe = request(body=bytes(200_000), headers={"Expect": "100-continue"})[:-200_000]
        refusal = eventually(lambda: (answer := gateway.connect().send(probe).read()).status != 100 and answer)
        assert (refusal.verdict, refusal.headers["Retry-After"]) == ((503, "overloaded"), "1")
        assert gateway.call(body=bytes(1000), key="small").outcome == "executed"
    eventually(lambda: gateway.call(body=bytes(200_000), key="k").outcome == "executed")
    assert len(upstream.runs) == 2


def test_a_request_that_skips_its_guard_has_no_body_limit(harness):
    gateway = harness.gateway(guard("replay", on_missing="pass"), limits={"body": "1KiB"})
    assert [gateway.call(body=bytes(300_000), key=key).outcome for key in [None, "k"]] == ["unguarded", "too_large"]


def test_a_reply_is_stored_though_requests_have_used_up_the_budget(harness, upstream):
    gateway = harness.gateway(guard("replay"), limits={"buffered": "1KiB"})
    upstream.always(reply(200, bytes(300_000)))
    assert [gateway.call(key="k").outcome for _ in range(2)] == ["executed", "replayed"]


def test_endless_line_breaks_do_not_keep_a_connection(harness):
    caller, breaks = harness.gateway(guard("lock"), timeouts={"client": "500ms"}).connect(), itertools.cycle(
        [b"\r", b"\n"]
    )
    assert eventually(lambda: select.select([caller.send(next(breaks)).socket], [], [], 0.1)[0])


def test_a_silent_client_is_dropped(harness, upstream):
    gateway = harness.gateway(guard("window"), timeouts={"client": "300ms"})
    idle = gateway.connect()
    in_head = gateway.connect().send(POST)
    in_body = gateway.connect().send(request(body="abc")[:-1])
    assert (idle.has_ended(), in_head.read().status, in_body.read().status) == (True, 408, 408)
    assert upstream.connections == 0


@pytest.mark.parametrize("mode", ["lock", "window"])
@pytest.mark.parametrize("start", [POST + b"X: ", POST + b"Content-Length: 100000\r\n\r\n"], ids=["head", "body"])
def test_a_trickling_client_is_dropped_and_holds_no_key(harness, upstream, mode, start):
    gateway = harness.gateway(guard(mode, key="path"), timeouts={"client": "500ms"})
    caller = gateway.connect().send(start)
    eventually(lambda: select.select([caller.send(b"x").socket], [], [], 0.1)[0])
    assert caller.read().status == 408
    assert eventually(lambda: (answer := gateway.call()).status == 201 and answer, seconds=5).json == {"run": 1}


def test_a_client_that_does_not_read_is_dropped_and_its_lock_is_freed(harness, upstream):
    gateway = harness.gateway(guard("lock", wait="20s"), timeouts={"client": "500ms"})
    upstream.answer = lambda request, number: reply(200, bytes(40_000_000) if number == 1 else b"")
    with gateway.begin():
        upstream.await_runs(1)
        assert gateway.call().outcome == "executed"


def test_running_out_of_file_descriptors_only_pauses_accepting(harness, upstream):
    upstream.always(reply(headers={"Connection": "close"}))
    gateway = harness.gateway(guard("window"), threads=1)
    early = gateway.connect()
    assert early.send(request(body="1")).read().outcome == "executed"
    assert early.send(request(body="1")).read().outcome == "duplicate"
    resource.prlimit(gateway.process.pid, resource.RLIMIT_NOFILE, (40, 40))
    crowd = [gateway.connect() for _ in range(60)]
    gateway.await_event("accept_paused")
    assert early.send(request(body="3")).read().outcome == "executed"
    late = gateway.begin(body="2")
    for caller in crowd:
        caller.close()
    assert late.read().outcome == "executed"


def test_a_log_that_nobody_reads_stalls_nothing(harness):
    gateway = harness.serve("-c", harness.write_config("c.yaml", guard("replay")), stderr=subprocess.PIPE)
    caller = gateway.connect()
    for _ in range(60):
        caller.send(request() * 100)
        assert {caller.read().outcome for _ in range(100)} == {"key_missing"}
    gateway.process.terminate()
    assert gateway.process.wait(TIMEOUT) == 0
