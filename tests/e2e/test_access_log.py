"""The access log."""

import json
import os
import signal
import subprocess
from datetime import datetime, timedelta, timezone

import pytest

from harness import guard
from processes import onceguard
from waiting import eventually, unused_port

TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"


def lines_of(file, count):
    eventually(lambda: file.exists() and file.read_bytes().count(b"\n") >= count)
    return [json.loads(line) for line in file.read_bytes().splitlines()]


@pytest.fixture
def file(harness):
    return harness.folder / "access.log"


@pytest.mark.threaded
def test_each_request_has_a_line_that_says_what_became_of_it(harness, upstream, file):
    gateway = harness.gateway(
        guard("replay", label="json.order"), access_log="access.log", trusted_proxies="127.0.0.1", threads=1
    )
    headers = {"X-Request-Id": "r1", "traceparent": f"00-{TRACE}-00f067aa0ba902b7-01", "X-Forwarded-For": "192.0.2.7"}
    for _ in range(2):
        gateway.call("POST /pay?card=4111", {"order": 7}, headers | {"Authorization": "hunter2"}, key="secret-key")
    gateway.call()
    gateway.call("GET /other", headers={"traceparent": "nonsense"})
    gateway.connect().send(b"NOT HTTP\r\n\r\n").read()

    first, repeat, refused, unguarded, malformed = lines_of(file, 5)
    assert abs(datetime.fromisoformat(first.pop("time")) - datetime.now(timezone.utc)) < timedelta(minutes=5)
    assert first.pop("ms") > 0
    assert first == {
        "client_ip": "192.0.2.7",
        "method": "POST",
        "path": "/pay",
        "status": 201,
        "outcome": "executed",
        "guard": "replay",
        "key": upstream.runs[0].headers["Onceguard-Key"],
        "fence": int(upstream.runs[0].headers["Onceguard-Fence"]),
        "label": {"json.order": "7"},
        "request_id": "r1",
        "trace_id": TRACE,
    }
    assert (repeat["outcome"], repeat["key"], repeat["label"]) == ("replayed", first["key"], first["label"])
    assert (refused["status"], refused["outcome"], malformed["status"]) == (400, "key_missing", 400)
    assert unguarded.keys() - {"outcome"} == {"time", "client_ip", "method", "path", "status", "ms"}
    assert not any(secret in file.read_text() for secret in ['4111"', "hunter2", "secret-key"])


def test_what_a_client_sends_stays_text(harness, file):
    gateway = harness.gateway(guard("lock", label="json.order"), access_log=str(file))
    order = '"}\n{"status":1}\x1b[2J\x9b\u2028'
    gateway.call(body={"order": order})
    gateway.connect().send(b'GET /a"\\\xff\xc2\x9b HTTP/1.1\r\nHost: a\r\nX-Request-Id: \xfe\t"\r\n\r\n').read()
    lines = lines_of(file, 2)
    assert {"json.order": order} in [line.get("label") for line in lines]
    assert '/a"\\\ufffd\x9b' in [line["path"] for line in lines]
    assert all(line.isprintable() for line in file.read_text().split("\n"))


def test_a_path_has_no_credentials(harness, file):
    gateway = harness.gateway(guard("lock"), access_log=str(file), threads=1)
    for route in ["GET /a;jsessionid=hunter2/b;hunter2", "GET ftp://u:hunter2@x/a", "CONNECT u:hunter2@x:1"]:
        gateway.call(route)
    assert lines_of(file, 3)[0]["path"] == "/a/b" and "hunter2" not in file.read_text()


def test_work_whose_client_left_is_logged_when_it_ends(harness, upstream, file):
    gateway, finish = harness.gateway(guard("replay"), access_log=str(file)), upstream.hold()
    caller = gateway.begin(key="k")
    upstream.await_runs(1)
    caller.reset()
    gateway.signal(signal.SIGTERM)
    finish()
    gateway.process.wait()
    assert [line["outcome"] for line in lines_of(file, 1)] == ["executed"]


def test_sighup_opens_it_again_even_if_the_configuration_is_broken(harness, file):
    gateway = harness.gateway(guard("lock"), access_log=str(file))
    gateway.call("GET /old")
    lines_of(file, 1)
    rotated = file.rename(harness.folder / "access.log.1")
    gateway.config.write_text("[")
    gateway.signal(signal.SIGHUP)
    eventually(file.exists)
    gateway.call("GET /new")
    assert [line["path"] for it in (rotated, file) for line in lines_of(it, 1)] == ["/old", "/new"]


def test_a_reader_that_stops_costs_lines_and_no_request(harness):
    config = harness.write_config("c.yaml", guard("lock"), access_log="-")
    gateway = harness.serve("-c", config, stdout=subprocess.PIPE)
    assert {gateway.call("GET /" + "a" * 2000).status for _ in range(100)} == {201}  # more than a pipe holds
    assert json.loads(gateway.process.stdout.readline())["status"] == 201
    gateway.stop()


def test_a_full_disk_is_logged_and_counted(harness):
    gateway = harness.gateway_with_admin(guard("lock"), access_log="/dev/full")
    assert gateway.call().outcome == "executed"
    assert "No space" in gateway.await_event("access_log_failed")["detail"]
    assert gateway.metrics()["access_log_lines_dropped_total"] == 1


def test_a_file_that_cannot_be_opened_stops_the_start(harness):
    os.mkfifo(harness.folder / "unread")
    for name in ["absent/access.log", "unread"]:
        config = harness.write_config("c.yaml", guard("lock"), access_log=name)
        result = onceguard("serve", "-c", config, "--listen", f"127.0.0.1:{unused_port()}")
        assert result.returncode != 0 and name in result.stderr
