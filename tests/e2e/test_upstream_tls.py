"""Upstreams behind TLS and behind a name."""

import ssl

import pytest

from certificates import certificate, server_context
from harness import guard
from waiting import eventually
from wire import reply


@pytest.mark.threaded
@pytest.mark.parametrize("host, sni", [("localhost", "localhost"), ("127.0.0.1", None)])
def test_a_trusted_upstream(harness, host, sni):
    context, names = server_context(certificate(harness.folder, "shop")), []
    context.sni_callback = lambda connection, name, context: names.append(name)
    upstream = harness.new_upstream(tls=context)
    upstream.answer = lambda request, number: reply(200, request.body)
    gateway = harness.gateway(guard("replay"), upstream=f"HTTPS://{host}:{upstream.port}/", upstream_ca="shop.pem")

    assert [gateway.call(body="x", key="k").outcome for _ in range(2)] == ["executed", "replayed"]
    assert gateway.call("POST /echo", bytes(range(256)) * 8000).body == bytes(range(256)) * 8000
    assert set(names) == {sni}


@pytest.mark.parametrize(
    "host, trusted, cause",
    [
        ("localhost", {}, "self-signed"),
        ("localhost", {"upstream_ca": "stranger.pem"}, "self-signed"),
        ("localhost", {"upstream_ca": "shop.pem"}, "hostname mismatch"),
        ("127.0.0.1", {"upstream_ca": "shop.pem"}, "IP address mismatch"),
    ],
)
def test_an_upstream_that_cannot_prove_its_name_gets_nothing(harness, host, trusted, cause):
    certificate(harness.folder, "stranger")
    upstream = harness.new_upstream(tls=server_context(certificate(harness.folder, "shop", "DNS:elsewhere.test")))
    gateway = harness.gateway(guard("replay"), upstream=f"https://{host}:{upstream.port}", **trusted)
    assert [gateway.call(key="k").outcome for _ in range(2)] == ["upstream_unreachable"] * 2
    assert cause in gateway.await_event("request")["detail"]
    assert upstream.runs == []


def test_a_reply_that_breaks_off_under_tls_is_unknown(harness):
    upstream = harness.new_upstream(tls=server_context(certificate(harness.folder, "shop")))
    upstream.always(reply(200, b"0123456789", {"Connection": "close"})[:-1])
    gateway = harness.gateway(guard("replay"), upstream=f"https://localhost:{upstream.port}", upstream_ca="shop.pem")
    assert [gateway.call(key="k").outcome for _ in range(2)] == ["unknown"] * 2


def test_a_reply_that_ends_with_a_bare_close_is_passed_on_but_not_stored(harness):
    upstream = harness.new_upstream(tls=server_context(certificate(harness.folder, "shop")))
    upstream.always(b'HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n{"charge": "ch_')
    gateway = harness.gateway(guard("replay"), upstream=f"https://localhost:{upstream.port}", upstream_ca="shop.pem")
    assert [gateway.call("GET /").status, gateway.call(key="k").outcome] == [200, "unknown"]


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
@pytest.mark.parametrize("size", [0, 2_000_000])
def test_an_upstream_that_wants_a_client_certificate_leaves_the_key_free(harness, version, size):
    context = server_context(certificate(harness.folder, "shop"))
    context.verify_mode, context.maximum_version = ssl.CERT_REQUIRED, version
    upstream = harness.new_upstream(tls=context)
    gateway = harness.gateway(guard("replay"), upstream=f"https://localhost:{upstream.port}", upstream_ca="shop.pem")
    assert [gateway.call(body=b"x" * size, key="k").outcome for _ in range(5)] == ["upstream_unreachable"] * 5


def test_an_intermediate_authority_alone_is_enough(harness):
    certificate(harness.folder, "root")
    certificate(harness.folder, "middle", issuer="root")
    upstream = harness.new_upstream(tls=server_context(certificate(harness.folder, "shop", issuer="middle")))
    gateway = harness.gateway(guard("replay"), upstream=f"https://localhost:{upstream.port}", upstream_ca="middle.pem")
    assert gateway.call(key="k").outcome == "executed"


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_a_client_certificate_is_presented_and_a_reload_takes_a_new_one(harness, version):
    context = server_context(certificate(harness.folder, "shop"))
    context.verify_mode, context.maximum_version = ssl.CERT_REQUIRED, version
    context.load_verify_locations(certificate(harness.folder, "client"))
    certificate(harness.folder, "stranger")
    upstream = harness.new_upstream(tls=context)
    files = {"upstream_ca": "shop.pem", "upstream_certificate": "stranger.pem", "upstream_key": "stranger.key"}
    gateway = harness.gateway(guard("replay"), upstream=f"https://localhost:{upstream.port}", **files)
    assert gateway.call(key="k").outcome == "upstream_unreachable"
    gateway.reload(upstream_certificate="client.pem", upstream_key="client.key")
    assert gateway.call(key="k").outcome == "executed"


def test_an_upstream_that_refuses_our_certificate_stays_out_of_use(harness, upstream):
    context = server_context(certificate(harness.folder, "shop"))
    context.verify_mode = ssl.CERT_REQUIRED
    strict = harness.new_upstream(tls=context)
    urls = [f"https://127.0.0.1:{strict.port}", upstream.url]
    gateway = harness.gateway(guard("replay"), upstream=urls, upstream_ca="shop.pem", threads=1)
    eventually(lambda: gateway.call("GET /").status == 502)

    def has_been_probed_twice():
        assert gateway.call("GET /").status == 201
        return strict.connections >= 3

    eventually(has_been_probed_twice)
