"""The admin address: health, metrics and keys."""

import signal
import subprocess

import pytest

from harness import guard
from processes import ROOT
from topologies import Cluster, url_of
from waiting import eventually
from wire import connect, reply, request

ABSENT = "replay:" + "0" * 64


def counted(gateway, enforced="true"):
    """The outcomes that are not zero, by guard."""
    found = {}
    for name, value in gateway.metrics().items():
        if name.startswith("requests_total") and value and f'enforced="{enforced}"' in name:
            found.setdefault(name.split('"')[1], {})[name.split('"')[3]] = value
    return found


def make_unknown(gateway, upstream, *keys):
    upstream.always(None)
    ids = [gateway.call(key=key).json["key"] for key in keys]
    upstream.always(reply())
    return ids


def all_keys(gateway, query=""):
    keys, cursor = [], ""
    while cursor is not None:
        page = gateway.admin(f"GET /keys?{query}&cursor={cursor}").json
        keys, cursor = keys + page["keys"], page["next"]
    return keys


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


def test_promtool_accepts_the_metrics_and_the_alert_rules(harness):
    text = harness.gateway_with_admin(guard("replay", receipts="sqlite:shop.db")).admin("GET /metrics").body.decode()
    rules = ROOT / "packaging/alerts.yaml"
    for command in [["check", "metrics"], ["check", "rules", rules]]:
        result = subprocess.run(["promtool", *command], input=text, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
    used = {
        word.split("{")[0].split("[")[0]
        for word in rules.read_text().replace("(", " ").split()
        if word.startswith("onceguard_")
    }
    assert used and [name for name in used if name not in text] == []


def test_only_draining_makes_it_unready(harness, upstream, redis):
    redis.kill()
    gateway = harness.gateway_with_admin(guard("lock"), store=redis.url)
    assert [gateway.admin(f"GET /{path}", token="").status for path in ["healthz", "readyz", "keys"]] == [200, 200, 401]
    assert gateway.admin("GET /keys").verdict == gateway.admin(f"DELETE /keys/{ABSENT}").verdict == (503, None)
    upstream.hold()
    with gateway.begin("GET /slow"):
        upstream.await_runs(1)
        gateway.signal(signal.SIGTERM)
        eventually(lambda: gateway.admin("GET /readyz").status == 503)
        assert gateway.admin("GET /healthz").status == 200


@pytest.mark.parametrize("store", ["memory", "sqlite", "redis", "cluster"])
def test_an_operator_lists_releases_and_resolves_keys(request, harness, upstream, store):
    if store == "cluster":
        store = url_of("cluster", Cluster(harness, node_timeout=60_000).nodes, "?timeout=10s")
    elif store != "memory":
        store = request.getfixturevalue(f"{store}_url")
    gateway = harness.gateway_with_admin(guard("replay"), guard("lock", match="/locked", lease="1m"), store=store)
    released, resolved = make_unknown(gateway, upstream, "released", "resolved")
    for key in range(150):
        gateway.call(key=key)
    upstream.hold()
    stuck = gateway.begin("POST /locked")
    upstream.await_runs(153)
    upstream.let_new_runs_pass()

    assert len(all_keys(gateway)) == 153
    assert {key["id"] for key in all_keys(gateway, "state=UNKNOWN&guard=replay")} == {released, resolved}
    (running,) = all_keys(gateway, "state=running")
    assert all_keys(gateway, "guard=lock") == [running] == [gateway.admin(f"GET /keys/{running['id']}").json]
    assert running["fence"] == int(upstream.runs[-1].headers["Onceguard-Fence"])

    given = {"status": 202, "headers": {"Link": ["<a>", "<b>"]}, "body": "已支付"}
    assert gateway.admin(f"PUT /keys/{running['id']}", given).status == 409
    assert [gateway.admin(f"PUT /keys/{resolved.replace(':', '%3A')}", given).status for _ in range(2)] == [204, 409]
    assert [gateway.admin(f"DELETE /keys/{key}").status for key in [released, released, running["id"]]] == [
        204,
        404,
        204,
    ]

    replay = gateway.call(key="resolved")
    assert (replay.verdict, replay.headers.get_all("Link"), replay.body.decode()) == (
        (202, "replayed"),
        ["<a>", "<b>"],
        "已支付",
    )
    assert gateway.call(key="released").outcome == gateway.call("POST /locked").outcome == "executed"
    assert [gateway.await_event(event)["key"] for event in ["key_released", "key_resolved"]] == [released, resolved]
    stuck.close()


def test_keys_are_closed_without_the_token(harness):
    guarded, closed = harness.gateway_with_admin(guard("lock")), harness.gateway_with_admin(
        guard("lock"), admin={"token": None}
    )
    for gateway, token in [(guarded, "wrong"), (guarded, ""), (closed, ""), (closed, "None")]:
        for route in ["GET /keys", "GET //x/../%6beys/", f"DELETE /keys/{ABSENT}", "POST /keys/a/b"]:
            refusal = gateway.admin(route, token=token)
            assert (refusal.status, refusal.headers["WWW-Authenticate"]) == (401, "Bearer")


def test_a_bad_request_names_its_cause_and_changes_nothing(harness, upstream):
    gateway = harness.gateway_with_admin(guard("replay"), limits={"reply": "1KiB"})
    (key,) = make_unknown(gateway, upstream, "k")
    put = f"PUT /keys/{key}"
    for route, body, status, cause in [
        ("GET /nowhere", "", 404, "/metrics"),
        ("POST /keys", "", 405, "Allow"),
        ("GET /keys?state=stuck", "", 400, "state"),
        ("GET /keys?guard=*", "", 400, "guard"),
        ("GET /keys?cursor=x", "", 400, "cursor"),
        ("GET /keys?stat=done", "", 400, "parameters"),
        ("DELETE /keys/replay:*", "", 400, "hex"),
        (f"PUT /keys/{ABSENT}", {"status": 200}, 404, "free"),
        (put, "{", 400, "JSON"),
        (put, {"body": "x"}, 400, "status"),
        (put, {"status": 101}, 400, "status"),
        (put, {"status": 200, "bdy": "x"}, 400, "members"),
        (put, {"status": 200, "body": {"paid": True}}, 400, "string"),
        (put, {"status": 204, "body": "x"}, 400, "no body"),
        (put, {"status": 200, "headers": {"A": "b\r\n\r\nHTTP/1.1 200 OK"}}, 400, "one line"),
        (put, {"status": 200, "headers": {"A: b": "c"}}, 400, "name"),
        (put, {"status": 200, "headers": {"content-length": "1"}}, 400, "content-length"),
        (put, {"status": 200, "headers": {"Transfer-Encoding": "chunked"}}, 400, "Transfer-Encoding"),
        (put, {"status": 200, "body": "x" * 3000}, 413, "limits.reply"),
    ]:
        refusal = gateway.admin(route, body)
        assert (refusal.status, refusal.headers["Content-Type"]) == (status, "application/problem+json"), (route, body)
        assert cause in refusal.json["detail"]
    assert gateway.call(key="k").outcome == "unknown"

    pipelined = connect(gateway.admin_port).send(request("GET /metrics") + request("GET /x") + request("GET /healthz"))
    assert [pipelined.read().status for _ in range(3)] == [200, 404, 200]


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
