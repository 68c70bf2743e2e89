"""The library's examples on a real Redis: in two processes, and beside a gateway."""

import subprocess

import pytest

from databases import Sqlite
from processes import BUILD, Gateway
from waiting import TIMEOUT, unused_port
from wire import reply

ORDERS = {"name": "orders", "match": "POST /orders", "mode": "replay", "caller": "header.X-User"}


@pytest.mark.parametrize("name", ["no_repeat_submit", "repeat_submit", "dul_and_dcl", "idempotent", "redis_lock"])
def test_an_annotations_example_in_separate_processes(redis_url, name):
    def play(part):
        return subprocess.check_output([BUILD / "bin" / name, redis_url, part], text=True, timeout=TIMEOUT)

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([BUILD / "bin" / name, redis_url, "first"], **pipes) as first:
        assert first.stdout.readline() == "at work\n"
        assert "in_progress" in play("meanwhile")
        assert "first: executed" in first.communicate("\n", TIMEOUT)[0]
    assert first.returncode == 0
    assert "afterwards" in play("afterwards")


@pytest.mark.parametrize("moment, outcome", [("before", "executed"), ("after", "replayed")])
def test_a_consumer_that_is_killed_applies_its_event_once(harness, redis_url, moment, outcome):
    database = Sqlite(harness)
    database.create_receipts()
    database.script("CREATE TABLE bookings (event TEXT)")
    command = [BUILD / "bin/consumer", redis_url, database.file, "event-1"]
    assert subprocess.run([*command, moment], timeout=TIMEOUT).returncode == -9
    assert subprocess.check_output(command, text=True, timeout=TIMEOUT) == f"{outcome}: 1\n"
    assert database.count("bookings") == 1


def upload(boundary):
    fields = ['name="title"\r\n\r\n合同', 'name="scan"; filename="a.png"\r\nContent-Type: image/png\r\n\r\nPNG']
    body = "".join(f"--{boundary}\r\nContent-Disposition: form-data; {field}\r\n" for field in fields)
    return f"{body}--{boundary}--\r\n", {"Content-Type": f"multipart/form-data; boundary={boundary}"}


@pytest.mark.parametrize("name", ["httplib_server", "beast_server"])
def test_a_guarded_handler_and_a_gateway_know_each_others_repeats(harness, upstream, redis_url, name):
    gateway, port = harness.gateway(ORDERS, store=redis_url), unused_port()
    command = [BUILD / "bin" / name, redis_url, port, *([gateway.config] if name == "beast_server" else [])]
    server = Gateway(command, port, harness.folder)
    harness.callback(server.kill)

    def order(front, key, body, headers):
        return front.begin("POST /orders?b=1&a=%7E", body, headers | {"X-User": "17"}, key)

    as_json = {"Content-Type": "application/json"}
    spellings = [(('{"a": 1, "b": 2}', as_json), ('{"b":2,"a":1.0}', as_json)), (upload("AAA"), upload("BB"))]
    for number, (one, other) in enumerate(spellings):
        for first, second in [(gateway, server), (server, gateway)]:
            key = f"{number}-{first.port}"
            ran, again = order(first, key, *one).read(), order(second, key, *other).read()
            assert (ran.verdict, again.verdict, again.body) == ((201, "executed"), (201, "replayed"), ran.body)
            assert order(second, key, "{}", as_json).read().verdict == (422, "mismatch")

    finish = upstream.hold()
    upstream.always(reply(201))
    running = order(gateway, "slow", "{}", as_json)
    upstream.await_runs(3)
    assert order(server, "slow", "{}", as_json).read().verdict == (409, "in_progress")
    finish()
    assert running.read().outcome == "executed"
