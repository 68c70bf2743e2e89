"""HTTPS on the gateway's own addresses."""

import base64
import socket
import ssl
import subprocess
from urllib.parse import quote

import pytest

from certificates import certificate
from harness import guard
from processes import onceguard
from wire import Wire, chunk, head, reply, request

FILES = {"certificate": "front.pem", "key": "front.key"}


def secure(port, authority, version=ssl.TLSVersion.TLSv1_3):
    """It takes a close without close_notify for an error."""
    context = ssl.create_default_context(cafile=authority)
    context.maximum_version = version
    context.options &= ~ssl.OP_IGNORE_UNEXPECTED_EOF
    plain = socket.create_connection(("127.0.0.1", port))
    return Wire(context.wrap_socket(plain, server_hostname="localhost", suppress_ragged_eofs=False))


@pytest.fixture
def front(harness):
    return certificate(harness.folder, "front")


@pytest.mark.threaded
@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_requests_and_replays_of_any_size_pass(harness, upstream, front, version):
    upstream.answer = lambda request, number: reply(200, request.body)
    gateway, large = harness.gateway(guard("replay"), tls=FILES), bytes(range(256)) * 3000
    with secure(gateway.port, front, version) as wire:
        for key, body in enumerate([b"small", large]):
            answers = [wire.send(request(body=body, key=key)).read() for _ in range(2)]
            assert [(it.outcome, it.body) for it in answers] == [("executed", body), ("replayed", body)]
    assert upstream.runs[0].headers["X-Forwarded-Proto"] == "https"


def test_a_reply_that_ends_with_the_connection_ends_in_close_notify_only_if_it_is_whole(harness, upstream, front):
    gateway = harness.gateway(guard("replay"), tls=FILES)
    start = head("HTTP/1.1 200 OK", {"Transfer-Encoding": "chunked", "Connection": "close"}) + chunk(bytes(200_000))
    upstream.always(start + chunk(b""))
    assert secure(gateway.port, front).send(b"GET / HTTP/1.0\r\n\r\n").read().body == bytes(200_000)
    upstream.always(start)
    with pytest.raises(OSError):
        secure(gateway.port, front).send(b"GET / HTTP/1.0\r\n\r\n").read()


def test_a_websocket_passes_and_ends_cleanly(harness, upstream, front):
    upgrade = {"Connection": "Upgrade", "Upgrade": "websocket"}

    def echo_once(wire, request):
        wire.send(head("HTTP/1.1 101 Switching Protocols", upgrade)).send(wire.read_exactly(4))

    upstream.handle = echo_once
    with secure(harness.gateway(guard("lock"), tls=FILES).port, front) as wire:
        assert wire.send(request("GET /socket", headers=upgrade)).read_head().status == 101
        assert wire.send(b"ping").input.read() == b"ping"


def test_a_client_that_does_not_finish_its_handshake_is_dropped(harness, upstream, front):
    gateway = harness.gateway(guard("replay"), tls=FILES, timeouts={"client": "2s"})
    for wire in [gateway.begin(key="plain"), gateway.connect(), gateway.connect().send(b"\x16\x03\x01\x02\x00")]:
        while not wire.has_ended():
            pass
    assert secure(gateway.port, front).send(request(key="k")).read().outcome == "executed"
    assert len(upstream.runs) == 1


def test_a_reload_takes_new_files_for_both_addresses_unless_they_do_not_match(harness, front):
    gateway = harness.gateway_with_admin(guard("lock"), tls=FILES, admin={"tls": FILES})
    old_certificate, old_key = front.read_text(), front.with_suffix(".key").read_text()
    kept = secure(gateway.port, front)
    (harness.folder / "old.pem").write_text(old_certificate)

    def statuses(authority):
        return [
            secure(it, authority).send(request("GET /healthz")).read().status
            for it in (gateway.port, gateway.admin_port)
        ]

    certificate(harness.folder, "front")
    new_key = front.with_suffix(".key").read_text()
    front.with_suffix(".key").write_text(old_key)
    assert "does not match the certificate" in gateway.reload()
    assert statuses(harness.folder / "old.pem") == [201, 200]

    front.with_suffix(".key").write_text(new_key)
    assert gateway.reload() == ""
    assert statuses(front) == [201, 200]
    assert kept.send(request()).read().outcome == "executed"


def test_curl_verifies_a_chain_from_one_file_saved_on_windows(harness):
    root = certificate(harness.folder, "root")
    files = [certificate(harness.folder, "middle", issuer="root"), certificate(harness.folder, "leaf", issuer="middle")]
    text = "\ufeff" + "".join(file.read_text() for file in [files[1], files[0], harness.folder / "leaf.key"])
    (harness.folder / "all.pem").write_text(text, newline="\r\n")
    gateway = harness.gateway(guard("lock"), tls={"certificate": "all.pem", "key": "all.pem"})
    command = ["curl", "-sS", "--noproxy", "*", "--http2", "--cacert", root, f"https://127.0.0.1:{gateway.port}/"]
    assert subprocess.check_output(command) == b'{"run": 1}'


def test_a_bad_file_is_named_with_its_fault(harness, front):
    certificate(harness.folder, "other")
    for arguments in ["pkey -in front.key -aes128 -passout pass:secret -out locked.key", "genrsa -out rsa.key 2048"]:
        subprocess.run(["openssl", *arguments.split()], cwd=harness.folder, check=True, capture_output=True)
    for files, fault in [
        ({"certificate": "front.pem"}, "key is required"),
        (FILES | {"certificate": "absent.pem"}, "absent.pem cannot be read"),
        (FILES | {"certificate": "front.key"}, "holds no certificate"),
        (FILES | {"key": "front.pem"}, "holds no private key"),
        (FILES | {"key": "locked.key"}, "with a password"),
        (FILES | {"key": "other.key"}, "does not match"),
        (FILES | {"key": "rsa.key"}, "does not match"),
        (FILES | {"key": "${file:front.key}"}, "a file's name and not its text"),
    ]:
        result = onceguard("check", "-c", harness.write_config("c.yaml", guard("lock"), tls=files))
        assert (result.returncode, [fault in line for line in result.stderr.splitlines()]) == (2, [True]), result.stderr


def test_a_key_in_place_of_its_files_name_is_never_repeated(harness, front):
    key = front.with_suffix(".key").read_text()
    for text, secret in [
        (key, key.splitlines()[1]),
        (encoded := base64.b64encode(key.encode()).decode(), encoded[40:80]),
    ]:
        for settings in [
            {"tls": FILES | {"key": text}},
            {"jwt": {"public_key": text}},
            {"upstream": "https://shop", "upstream_ca": text},
            {"store": f"rediss://cache?ca={quote(text, safe='')}"},
            {"store": f"redis+sentinel://cache/main?sentinel_password=a&{quote(secret)}=b"},
        ]:
            result = onceguard("check", "-c", harness.write_config("c.yaml", guard("lock"), **settings))
            assert result.returncode == 2 and quote(secret)[:12].lower() not in quote(result.stderr).lower(), settings
