"""The gateway as an ordinary reverse proxy."""

import hashlib
import random
import socket
import subprocess
import threading

import pytest

from harness import guard
from waiting import TIMEOUT, eventually
from wire import chunk, head, reply, request

CHUNKED = {"Transfer-Encoding": "chunked"}
HOST = {"Host": "shop.test"}


@pytest.fixture
def gateway(harness):
    return harness.gateway(guard("replay"), guard("lock", match=["POST /locked", "GET /locked"]), threads=1)


def test_connections_are_kept_on_both_sides(gateway, upstream):
    caller = gateway.connect()
    assert [caller.send(request(key=n)).read().json["run"] for n in range(20)] == list(range(1, 21))
    assert upstream.connections < 5


def test_an_idle_upstream_connection_is_closed(gateway, upstream):
    ended = []
    upstream.handle = lambda wire, request: ended.append(wire.send(reply()).has_ended())
    gateway.call("GET /")
    assert eventually(lambda: ended) == [True]


def test_pipelined_requests_are_answered_in_order(gateway):
    caller = gateway.connect().send(request(key="a") + request() + b"\r\n" + request("GET /x") + request(key="a"))
    assert [caller.read().outcome for _ in range(4)] == ["executed", "key_missing", None, "replayed"]


def test_a_request_that_comes_byte_by_byte(gateway, upstream):
    caller = gateway.connect()
    sent = head("POST /pay HTTP/1.1", HOST | CHUNKED | {"Idempotency-Key": "k"}) + b"3;x=y\r\nabc\r\n0\r\nT: 1\r\n\r\n"
    for byte in sent:
        caller.send(bytes([byte]))
    assert caller.read().outcome == "executed"
    assert (upstream.runs[0].body, upstream.runs[0].headers["T"]) == (b"abc", None)


def test_the_upstream_gets_the_original_target_body_and_host(gateway, upstream):
    gateway.call("POST //x/../P%61y;v=1/?b=%7e&a", b'{ "b":1,"a":2.0 }', {"Content-Type": "application/json"}, key="k")
    run = upstream.runs[0]
    assert (run.target, run.body) == ("//x/../P%61y;v=1/?b=%7e&a", b'{ "b":1,"a":2.0 }')
    assert run.headers.get_all("Host") == ["shop.test"]
    assert "Onceguard-Fence" in run.headers
    assert run.headers["Onceguard-Key"] == gateway.call(key="k").json["key"]


@pytest.mark.parametrize(
    "target, sent", [("http://real.test/pay", "/pay"), ("HTTP://a:b@real.test/pay?x=@", "/pay?x=@")]
)
def test_an_absolute_target_is_guarded_and_goes_on_as_a_path_and_a_host(gateway, upstream, target, sent):
    assert gateway.call(f"POST {target}", key="k").outcome == "executed"
    assert (upstream.runs[0].target, upstream.runs[0].headers.get_all("Host")) == (sent, ["real.test"])


def test_hop_by_hop_headers_are_dropped_both_ways(gateway, upstream):
    hops = {"Connection": "Secret", "Secret": 1, "Keep-Alive": 1, "TE": "trailers", "Upgrade": "h2c", "Kept": 1}
    upstream.always(reply(headers=hops))
    answer = gateway.call("GET /", headers=hops | {"Proxy-Authorization": "x"})
    assert set(upstream.runs[0].headers) == {"Host", "Kept", "X-Forwarded-For", "X-Forwarded-Proto"}
    assert set(answer.headers) == {"Kept", "Date", "Content-Length"}


@pytest.mark.parametrize("route", ["POST /pay", "POST /locked", "POST /other"])
def test_large_chunked_bodies_arrive_whole_both_ways(gateway, upstream, route):
    data = random.Random(1).randbytes(3_000_000)
    chunks = b"".join(chunk(data[at : at + 70_001]) for at in range(0, len(data), 70_001)) + chunk(b"")
    upstream.always(head("HTTP/1.1 200 OK", CHUNKED) + chunks)
    answer = gateway.connect().send(head(f"{route} HTTP/1.1", HOST | CHUNKED | {"Idempotency-Key": 1}) + chunks).read()
    assert hashlib.sha256(upstream.runs[0].body).digest() == hashlib.sha256(data).digest()
    assert hashlib.sha256(answer.body).digest() == hashlib.sha256(data).digest()


@pytest.mark.parametrize("path", ["/locked", "/other"])
def test_both_directions_stream_at_once(gateway, upstream, path):
    def echo(wire, request):
        wire.send(head("HTTP/1.1 200 OK", CHUNKED | {"Content-Type": "text/event-stream"}))
        while data := wire.read_chunk():
            wire.send(chunk(data.upper()))
        wire.send(chunk(b""))

    upstream.handle = echo
    caller = gateway.connect().send(head(f"POST {path} HTTP/1.1", HOST | CHUNKED))
    assert caller.read_head().status == 200
    assert [caller.send(chunk(data)).read_chunk() for data in [b"one", b"two", b""]] == [b"ONE", b"TWO", b""]


def fills_up(sender):
    """Whether sending stalls long before 256 MiB have gone."""
    sender.socket.settimeout(0.5)
    try:
        for _ in range(256):
            sender.send(bytes(1 << 20))
    except TimeoutError:
        return True
    return False


def test_an_upstream_that_does_not_read_holds_back_the_client(gateway, upstream):
    done = threading.Event()
    upstream.handle = lambda wire, request: done.wait(TIMEOUT) and None
    assert fills_up(gateway.connect().send(head("POST /other HTTP/1.1", HOST | {"Content-Length": 1 << 40})))
    done.set()


def test_a_client_that_does_not_read_holds_back_the_upstream(gateway, upstream):
    stalled = []
    upstream.handle = lambda wire, request: stalled.append(fills_up(wire.send(head("HTTP/1.1 200 OK"))))
    with gateway.begin("GET /"):
        assert eventually(lambda: stalled) == [True]


def test_the_gateway_itself_says_continue_for_a_body_that_it_holds(gateway, upstream):
    caller = gateway.connect().send(request(body="ab", headers={"Expect": "100-Continue"}, key="k")[:-2])
    assert caller.read().status == 100
    assert caller.send(b"ab").read().outcome == "executed"
    assert "Expect" not in upstream.runs[0].headers


def test_the_upstream_says_continue_for_a_body_that_streams(gateway, upstream):
    upstream.handle = lambda wire, request: upstream.run(wire.send(head("HTTP/1.1 100 Continue")), request)
    caller = gateway.connect().send(request("POST /other", "ab", {"Expect": "100-continue"})[:-2])
    assert caller.read().status == 100
    assert caller.send(b"ab").read().status == 201
    assert upstream.runs[0].headers["Expect"] == "100-continue"


def test_interim_replies_are_passed_on_and_not_stored(gateway, upstream):
    upstream.always(head("HTTP/1.1 103 Early Hints", {"Link": "</a.css>"}) + reply(200, b"page"))
    caller = gateway.begin(key="k")
    assert [caller.read().headers["Link"], caller.read().body] == ["</a.css>", b"page"]
    assert gateway.call(key="k").verdict == (200, "replayed")


@pytest.mark.parametrize(
    "route, status, length",
    [("HEAD /", 200, "12"), ("GET /", 304, "12"), ("GET /", 204, None), ("POST /pay", 204, None)],
)
def test_replies_without_a_body(gateway, upstream, route, status, length):
    upstream.always(head(f"HTTP/1.1 {status} Empty", {"Content-Length": 12} if length else {}))
    caller = gateway.connect()
    for _ in range(2):
        answer = caller.send(request(route, key="k")).read_head()
        assert answer.line.startswith(f"HTTP/1.1 {status} ")
        assert (answer.headers["Content-Length"], answer.headers["Transfer-Encoding"]) == (length, None)


def test_a_status_line_without_a_reason(gateway, upstream):
    upstream.always(b"HTTP/1.1 200\r\nContent-Length: 2\r\n\r\nok")
    assert gateway.call(key="k").body == b"ok"


def test_a_reply_that_ends_with_its_connection(gateway, upstream):
    upstream.handle = lambda wire, request: wire.send(head("HTTP/1.0 200 OK") + b"x" * 200_000) and None
    caller = gateway.connect()
    answers = [caller.send(request(route, key="k")).read() for route in ["GET /", "POST /pay", "POST /pay"]]
    assert [(each.outcome, len(each.body)) for each in answers] == [
        (None, 200_000),
        ("executed", 200_000),
        ("replayed", 200_000),
    ]


def test_an_http_1_0_client(gateway, upstream):
    caller = gateway.connect().send(head("GET / HTTP/1.0", {"Connection": "keep-alive"}))
    assert caller.read().headers["Connection"] == "keep-alive"
    assert upstream.runs[0].headers["Host"] == f"127.0.0.1:{upstream.port}"

    upstream.always(head("HTTP/1.1 103 Hints") + head("HTTP/1.1 200 OK", CHUNKED) + chunk(bytes(500_000)) + chunk(b""))
    answer = caller.send(head("GET / HTTP/1.0")).read()
    assert (answer.status, answer.headers["Transfer-Encoding"], len(answer.body)) == (200, None, 500_000)
    assert caller.has_ended()


@pytest.mark.parametrize("path", ["/pay", "/locked", "/other"])
def test_an_upstream_that_answers_before_it_has_read_the_body(gateway, upstream, path):
    upstream.handle = lambda wire, request: wire.send(reply(403, b"no", {"Connection": "close"})) and None
    for _ in range(2):
        answer = gateway.call(f"POST {path}", bytes(12_000_000), key="k")
        assert (answer.status, answer.body) == (403, b"no")


@pytest.mark.parametrize("path", ["/locked", "/other"])
def test_a_websocket(gateway, upstream, path):
    upgrade = {"Connection": "keep-alive, Upgrade", "Upgrade": "WebSocket"}

    def shout(wire, request):
        if request.headers["Upgrade"] != "websocket":
            return upstream.run(wire, request)
        wire.send(head("HTTP/1.1 101 Switching Protocols", upgrade | {"Sec-WebSocket-Accept": "x"}) + b"hello")
        while data := wire.input.read1():
            wire.send(data.upper())
        wire.send(b"bye")

    upstream.handle = shout
    caller = gateway.begin(f"GET {path}", headers=upgrade)
    granted = caller.read_head()
    assert (granted.status, granted.headers["Sec-WebSocket-Accept"], caller.read_exactly(5)) == (101, "x", b"hello")
    assert caller.send(b"a" * 300_000).read_exactly(300_000) == b"A" * 300_000
    assert gateway.call(f"GET {path}").status == 201
    caller.socket.shutdown(socket.SHUT_WR)
    assert caller.input.read() == b"bye"


def test_curl_retries_an_upload_with_a_new_boundary(gateway, harness, upstream):
    (harness.folder / "scan.bin").write_bytes(random.Random(2).randbytes(2_000_000))
    command = ["curl", "-sS", "--noproxy", "*", "-H", "Idempotency-Key: k", "-F", "title=合同", "-F", "file=@scan.bin"]
    command += ["-w", " %header{onceguard-outcome}", f"http://127.0.0.1:{gateway.port}/pay"]
    outputs = [subprocess.check_output(command, cwd=harness.folder, text=True) for _ in range(2)]
    assert outputs == ['{"run": 1} executed', '{"run": 1} replayed']


@pytest.mark.parametrize("path", ["/pay", "/locked", "/other"])
def test_an_upstream_that_acknowledges_first_still_gets_the_whole_body(gateway, upstream, path):
    sizes = []
    upstream.handle = lambda wire, request: sizes.append(len(wire.send(reply(202)).read_body(request).body))
    assert gateway.call(f"POST {path}", bytes(12_000_000), key="k").status == 202
    assert eventually(lambda: sizes) == [12_000_000]
