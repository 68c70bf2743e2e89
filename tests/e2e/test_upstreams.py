"""Several upstreams."""

import socket

import pytest

from harness import guard
from waiting import eventually, unused_port
from wire import reply


def url_at(port):
    return f"http://127.0.0.1:{port}"


@pytest.mark.threaded
def test_a_busy_one_gets_no_more_while_another_is_free(harness, upstream):
    free = harness.new_upstream()
    gateway = harness.gateway(guard("replay"), upstream=[upstream.url, free.url])
    upstream.hold()
    while not upstream.runs:
        before = len(free.runs)
        caller = harness.enter_context(gateway.begin("GET /"))
        eventually(lambda: upstream.runs or len(free.runs) > before)
        assert upstream.runs or caller.read().status == 201
    assert {gateway.call(key=key).outcome for key in range(10)} == {"executed"}
    assert len(upstream.runs) == 1


@pytest.mark.parametrize("keep_alive", [True, False])
def test_one_that_is_down_is_skipped_until_it_is_back(harness, upstream, keep_alive):
    port = unused_port()
    gateway = harness.gateway(guard("replay"), upstream=[url_at(port), upstream.url], upstream_keep_alive=keep_alive)
    assert {gateway.call(body=bytes(100_000), key=key).outcome for key in range(10)} == {"executed"}
    assert [len(run.body) for run in upstream.runs] == [100_000] * 10
    assert str(port) in gateway.await_event("upstream_down")["detail"]

    back = harness.new_upstream(port)
    eventually(lambda: gateway.call("GET /") and back.runs)
    gateway.await_event("upstream_up")


def test_one_that_is_silent_is_skipped_after_its_connect_timeout(harness, upstream):
    # The first connection fills its backlog, and the kernel then drops the packets of any other.
    silent = harness.enter_context(socket.create_server(("127.0.0.1", 0), backlog=0))
    harness.enter_context(socket.create_connection(silent.getsockname()))
    urls = [url_at(silent.getsockname()[1]), upstream.url]
    gateway = harness.gateway(guard("replay"), upstream=urls, timeouts={"connect": "1s"}, threads=1)
    assert {gateway.call(key=key).outcome for key in range(100)} == {"executed"}
    assert "timeouts.connect" in gateway.await_event("upstream_down")["detail"]


@pytest.mark.parametrize("answer", [None, reply(503)])
def test_a_request_that_one_may_have_received_goes_to_no_other(harness, upstream, answer):
    other = harness.new_upstream()
    for service in (upstream, other):
        service.always(answer)
    gateway = harness.gateway(guard("replay"), upstream=[upstream.url, other.url])
    gateway.call("GET /")
    gateway.call(key="k")
    assert (gateway.call(key="k").outcome, len(upstream.runs + other.runs)) == ("unknown", 2)


def test_when_all_are_down_the_key_stays_free(harness):
    ports = [unused_port() for _ in range(3)]
    gateway = harness.gateway(guard("replay"), upstream=list(map(url_at, ports)))
    assert gateway.call(key="k").outcome == "upstream_unreachable"
    harness.new_upstream(ports[1])
    assert gateway.call(key="k").outcome == "executed"


@pytest.mark.threaded
def test_a_reload_takes_a_new_list_and_lets_running_work_finish(harness, upstream):
    gateway, finish, new = harness.gateway(guard("replay")), upstream.hold(), harness.new_upstream()
    caller = gateway.begin(key="running")
    upstream.await_runs(1)
    assert "is not a URL" in gateway.reload(upstream=[new.url, "shop:80"])
    gateway.reload(upstream=[new.url])
    assert {gateway.call(key=key).outcome for key in range(4)} == {"executed"}
    finish()
    assert (caller.read().outcome, len(upstream.runs), len(new.runs)) == ("executed", 1, 4)
    assert gateway.events("restart_needed") == []
