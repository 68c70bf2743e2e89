"""The admin address: health and metrics."""

import signal

import pytest

from harness import guard
from operating import ABSENT, make_unknown
from waiting import eventually, unused_port
from wire import reply


def counted(gateway, enforced="true"):
    """The outcomes that are not zero, by guard."""
    found = {}
    for name, value in gateway.metrics().items():
        if name.startswith("requests_total") and value and f'enforced="{enforced}"' in name:
            found.setdefault(name.split('"')[1], {})[name.split('"')[3]] = value
    return found


@pytest.mark.threaded
def test_metrics_follow_what_happens(harness, upstream, redis, redis_url):
    gateway = harness.gateway_with_admin(
        guard("replay", wait="20s", lease="1m"), guard("lock", key="body"), store=redis_url
    )
    make_unknown(gateway, upstream, "lost")
    finish = upstream.hold()
    callers = [gateway.begin(body="x" * 1000, key="k") for _ in range(2)]
    busy = {"running_claims": 2, "waiters": 1, "held_bytes": 1000, "store_up": 1, "unknown_keys_total": 1}
    eventually(lambda: busy.items() <= gateway.metrics().items())
    finish()
    assert {caller.read().status for caller in callers} == {201}
    gateway.call("POST /pay?private")

    assert counted(gateway) == {
        "replay": {"executed": 1, "replayed": 1, "unknown": 1, "key_missing": 1},
        "lock": {"executed": 1},
    }
    figures = gateway.metrics()
    assert [figures[name] for name in ["running_claims", "waiters", "upstream_duration_seconds_count"]] == [0, 0, 1]
    assert figures['store_duration_seconds_bucket{le="+Inf"}'] == figures["store_duration_seconds_count"] >= 9

    finish = upstream.hold()
    orphan = gateway.begin(key="orphan", body="y")
    upstream.await_runs(3)
    redis.kill()
    finish()
    orphan.read()
    eventually(lambda: {"store_up": 0, "settlements_waiting": 2}.items() <= gateway.metrics().items())


def test_a_reply_that_breaks_off_after_its_head_has_one_outcome(harness, upstream):
    gateway, heads = harness.gateway_with_admin(guard("lock")), []
    upstream.handle = lambda wire, request: wire.send(reply(200, b"12")[:-1]) and eventually(lambda: heads) and None
    heads.append(gateway.begin().read_head())
    gateway.await_event("reply_lost")
    assert counted(gateway) == {"lock": {"executed": 1}}


def test_only_draining_makes_it_unready(harness, upstream, redis):
    redis.kill()
    gateway = harness.gateway_with_admin(guard("lock"), store=redis.url)
    statuses = {"healthz": 200, "readyz": 200, "readyz/store": 503, "keys": 401}
    assert {path: gateway.admin(f"GET /{path}", token="").status for path in statuses} == statuses
    assert 'unknown_keys{guard="lock"}' not in gateway.metrics()
    assert gateway.admin("GET /keys").verdict == gateway.admin(f"DELETE /keys/{ABSENT}").verdict == (503, None)
    upstream.hold()
    with gateway.begin("GET /slow"):
        upstream.await_runs(1)
        gateway.signal(signal.SIGTERM)
        eventually(lambda: gateway.admin("GET /readyz").status == 503)
        assert gateway.admin("GET /healthz").status == 200


def test_the_store_is_not_up_while_it_refuses_claims(harness, redis, redis_url):
    gateway = harness.gateway_with_admin(guard("replay"), store=redis_url)

    def await_health(status, up):
        eventually(lambda: (gateway.admin("GET /readyz/store").status, gateway.metrics()["store_up"]) == (status, up))

    for count, (fault, repair, cause) in enumerate(
        [
            ("CONFIG SET maxmemory 1", "CONFIG SET maxmemory 0", "OOM"),
            ("CONFIG SET min-replicas-to-write 1", "CONFIG SET min-replicas-to-write 0", "NOREPLICAS"),
        ],
        start=1,
    ):
        await_health(200, 1)
        redis.ask(*fault.split())
        await_health(503, 0)
        assert cause in gateway.await_event("store_refuses_claims", count)["detail"]
        assert gateway.admin("GET /readyz").status == 200
        redis.ask(*repair.split())
    await_health(200, 1)
    redis.ask("REPLICAOF", "127.0.0.1", unused_port())
    await_health(503, 0)


def test_a_full_memory_store_is_not_up(harness, upstream):
    gateway = harness.gateway_with_admin(guard("replay"), store="memory?max=1MiB")
    upstream.always(reply(body=bytes(600_000)))
    assert [gateway.call(key=key).outcome for key in "abc"] == ["executed", "executed", "store_unavailable"]
    eventually(lambda: gateway.metrics()["store_up"] == 0)


def test_a_guard_that_only_watches_refuses_nothing_and_counts_what_it_would_have_given(
    harness, upstream, redis, redis_url
):
    watching = guard("replay", enforce=False, wait="1m", lease="1m")
    gateway = harness.gateway_with_admin(watching, store=redis_url, limits={"body": "1KiB"})
    finish = upstream.hold()
    first = gateway.begin(key="k")
    upstream.await_runs(1)
    upstream.let_new_runs_pass()
    answers = [gateway.call(key="k")]
    finish()
    assert first.read().outcome == "executed"

    answers += [gateway.call(key="k"), gateway.call(key="k", body="x"), gateway.call(), gateway.call(key='"')]
    answers += [gateway.call(key="large", body=bytes(500_000))]
    chunks = b"".join(b"3e8\r\n%s\r\n" % (bytes([n]) * 1000) for n in range(200)) + b"0\r\n\r\n"
    answers += [
        gateway.connect().send(b"POST /pay HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n" + chunks).read()
    ]
    assert upstream.runs[-1].body == b"".join(bytes([n]) * 1000 for n in range(200))
    redis.kill()
    answers += [gateway.call(key="away")]

    assert [(answer.verdict, answer.json["run"]) for answer in answers] == [
        ((201, "unguarded"), n) for n in range(2, 10)
    ]
    once = ["executed", "in_progress", "replayed", "mismatch", "key_missing", "key_invalid", "store_unavailable"]
    assert (counted(gateway, "false"), counted(gateway)) == ({"replay": dict.fromkeys(once, 1) | {"too_large": 2}}, {})
    assert gateway.await_event("request", 8)["enforced"] == "false"


def test_a_watching_guard_does_not_weaken_the_one_beside_it(harness):
    gateway = harness.gateway(guard("window", enforce=False, ttl="1h"), guard("replay"), limits={"body": "1KiB"})
    outcomes = [gateway.call(key="k").outcome for _ in range(2)] + [gateway.call(key="new", body=bytes(2000)).outcome]
    assert outcomes == ["executed", "replayed", "too_large"]
