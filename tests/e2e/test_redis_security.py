"""Client certificates, node names and Sentinel's users."""

import subprocess

import pytest

from certificates import certificate
from harness import guard
from topologies import replicated, sentinels, url_of
from waiting import eventually, unused_port


def tls_options(harness):
    """Redis then wants a client certificate, as it does by default. Its own has no address."""
    pem = certificate(harness.folder, "redis", "DNS:cache.test")
    certificate(harness.folder, "client", issuer="redis")
    return ["--tls-cert-file", pem, "--tls-key-file", pem.with_suffix(".key"), "--tls-ca-cert-file", pem]


@pytest.mark.parametrize(
    "options, cause",
    [
        ("cert=client.pem&key=client.key", "tls_name"),
        ("cert=client.pem&key=client.key&tls_name=other.test", "hostname mismatch"),
        ("tls_name=cache.test", "certificate required"),
    ],
)
def test_what_is_missing_is_named(harness, options, cause):
    port = unused_port()
    harness.redis("--tls-port", port, *tls_options(harness))
    gateway = harness.gateway(guard("lock"), store=f"rediss://127.0.0.1:{port}?ca=redis.pem&timeout=10s&{options}")
    assert gateway.call().outcome == "store_unavailable"
    assert cause in gateway.await_event("store_down")["detail"]


def test_a_cluster_that_announces_addresses_and_has_a_name_in_its_certificates(harness):
    flags = [
        *tls_options(harness),
        "--cluster-enabled",
        "yes",
        "--tls-cluster",
        "yes",
        "--cluster-node-timeout",
        60_000,
    ]
    ports = [unused_port() for _ in range(3)]
    nodes = [harness.redis("--tls-port", port, *flags) for port in ports]
    files = ["--cacert", "redis.pem", "--cert", "client.pem", "--key", "client.key"]
    create = ["--cluster", "create", *(f"127.0.0.1:{port}" for port in ports), "--cluster-yes"]
    subprocess.run(["redis-cli", "--tls", *files, *create], cwd=harness.folder, check=True, capture_output=True)
    options = "ca=redis.pem&cert=client.pem&key=client.key&tls_name=cache.test&timeout=10s"
    gateway = harness.gateway(guard("replay"), store=f"rediss+cluster://127.0.0.1:{ports[0]}?{options}")
    for key in range(30):
        eventually(lambda: gateway.call(key=key).status == 201)
    assert all(node.records() for node in nodes)


def test_a_sentinel_with_an_acl_user_and_a_password_from_a_file(harness):
    (sentinel,) = sentinels(harness, replicated(harness)[0])
    sentinel.ask(
        "ACL", "SETUSER", "reader", "on", ">hunter2", "+ping", "+sentinel|master", "+sentinel|get-master-addr-by-name"
    )
    sentinel.ask("ACL", "SETUSER", "default", "off")
    (harness.folder / "password").write_text("hunter2\n")
    url = url_of("sentinel", [sentinel], "/main?timeout=10s&sentinel_user=reader&sentinel_password=${file:password}")
    gateway = harness.gateway(guard("lock"), store=url)
    assert gateway.call().outcome == "executed" and "hunter2" not in gateway.text()
