"""Starting and stopping the gateway, and what it logs."""

import signal
import socket

import pytest

from harness import guard
from processes import onceguard
from waiting import TIMEOUT, accepts, eventually, unused_port
from wire import request


def test_a_bad_file_exits_2_with_the_line_the_setting_and_the_mend(harness):
    file = harness.folder / "bad.yaml"
    file.write_text(f"upstream: {harness.upstream.url}\nstore: memory\nguards: []\ntimeouts:\n  client: 30\n")
    result = onceguard("serve", "-c", file, "--listen", f"127.0.0.1:{unused_port()}")
    assert result.returncode == 2
    assert (
        result.stderr == f"{file}:5: timeouts.client: 30 has no unit; write 30s for seconds or 30ms for milliseconds\n"
    )


def test_a_file_that_cannot_be_read_is_one_line(harness):
    result = onceguard("serve", "-c", harness.folder / "absent.yaml")
    assert result.returncode == 2
    assert result.stderr == f"{harness.folder}/absent.yaml: cannot be read: No such file or directory\n"


def test_a_port_in_use_is_one_line(harness):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        result = onceguard("serve", "-c", harness.write_config("c.yaml", guard("lock"), listen=address))
    assert (result.returncode, result.stderr) == (1, f"onceguard: cannot listen on {address}: Address already in use\n")


def test_flags_override_the_file(harness, redis, redis_url):
    other = harness.new_upstream()
    file = harness.write_config("c.yaml", guard("replay"), store="${NOT_SET}")
    assert harness.serve("-c", file, "--upstream", other.url, "--store", redis_url).call(key="k").outcome == "executed"
    assert (len(other.runs), len(redis.records())) == (1, 1)

    result = onceguard("serve", "-c", file, "--upstream", "localhost:3000")
    assert (result.returncode, result.stderr.split(":")[0]) == (2, "--upstream")


@pytest.mark.threaded
def test_sigterm_lets_work_finish_and_settle_even_if_its_client_has_left(harness, upstream, redis_url):
    a, b = (harness.gateway(guard("replay"), store=redis_url) for _ in range(2))
    finish = upstream.hold()
    idle, staying, leaving = a.connect(), a.begin(key="stays"), a.begin(key="leaves")
    upstream.await_runs(2)
    leaving.reset()

    a.signal(signal.SIGTERM)
    assert idle.has_ended()
    eventually(lambda: not accepts(a.port))
    finish()

    answer = staying.read()
    assert (answer.outcome, answer.headers["Connection"]) == ("executed", "close")
    assert a.process.wait(TIMEOUT) == 0
    assert [b.call(key=key).outcome for key in ["stays", "leaves"]] == ["replayed"] * 2


def test_draining_ends_at_its_timeout(harness, upstream):
    gateway = harness.gateway(guard("replay"), timeouts={"drain": "200ms"})
    upstream.hold()
    with gateway.begin(key="k"):
        upstream.await_runs(1)
        gateway.signal(signal.SIGTERM)
        assert gateway.process.wait(TIMEOUT) == 0
    assert gateway.events("drain_timeout")


@pytest.mark.parametrize(
    "level, outcomes", [("warn", []), ("info", ["mismatch"]), ("debug", ["executed", "replayed", "mismatch", None])]
)
def test_the_log_names_guards_outcomes_and_ids_but_no_text_of_a_request(harness, level, outcomes):
    gateway = harness.gateway(guard("replay", caller="header.User"), log=level, threads=1)
    for body in ["private-1", "private-1", "private-2"]:
        last = gateway.call("POST /pay?private", body, {"User": "private-user"}, key="private-key")
    gateway.call("GET /private")
    gateway.stop()

    lines = gateway.events("request")
    assert [line.get("outcome") for line in lines] == outcomes
    assert all((line["guard"], line["key"]) == ("replay", last.json["key"]) for line in lines[:3])
    assert "private" not in gateway.text()


def test_in_the_grace_it_is_not_ready_and_still_serves(harness):
    gateway = harness.gateway_with_admin(guard("replay"), timeouts={"grace": "1h"})
    kept = gateway.connect()
    gateway.signal(signal.SIGTERM)
    gateway.await_event("leaving")
    assert gateway.admin("GET /readyz").status == 503
    for key, wire in enumerate([kept, gateway.connect()]):
        answer = wire.send(request(key=key)).read()
        assert (answer.outcome, answer.headers["Connection"]) == ("executed", "close")


def test_after_the_grace_it_drains(harness, upstream):
    gateway, finish = harness.gateway(guard("replay"), timeouts={"grace": "100ms"}), upstream.hold()
    caller = gateway.begin(key="k")
    upstream.await_runs(1)
    gateway.signal(signal.SIGTERM)
    eventually(lambda: not accepts(gateway.port))
    finish()
    assert (caller.read().outcome, gateway.process.wait()) == ("executed", 0)
