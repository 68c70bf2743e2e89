"""The files in packaging/proxies, in the real programs, with curl as an HTTP/2 client."""

import re
import subprocess

import pytest

from certificates import certificate
from harness import guard
from processes import ROOT, TOOLS, Process
from waiting import TIMEOUT, eventually, unused_port

FILES = {"nginx": "nginx.conf", "haproxy": "haproxy.cfg", "caddy": "Caddyfile"}
NGINX_FOLDERS = "".join(f"{it}_temp_path {it};" for it in ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"])


def start_proxy(harness, name, gateways):
    pem, port = certificate(harness.folder, "site"), unused_port()
    (harness.folder / "site-and-key.pem").write_text(pem.read_text() + pem.with_suffix(".key").read_text())
    ports = {"8080": gateways[0].port, "8081": gateways[0].admin_port, "8090": gateways[1].port}
    ports |= {"8091": gateways[1].admin_port, "8443": port}
    text = (ROOT / "packaging/proxies" / FILES[name]).read_text()
    text = re.sub("|".join(ports), lambda found: str(ports[found[0]]), text).replace(
        "/etc/ssl/shop", str(harness.folder)
    )
    file = harness.folder / FILES[name]
    if name == "nginx":
        text = text.replace("listen ", "listen 127.0.0.1:")
        text = (
            f"daemon off; master_process off; pid pid; events {{}} http {{ {NGINX_FOLDERS} access_log off;\n{text} }}"
        )
        command = [TOOLS / "nginx/usr/sbin/nginx", "-p", harness.folder, "-e", "stderr", "-c", file]
    elif name == "haproxy":
        text = "global\n    maxconn 100\n" + text.replace("bind :", "bind 127.0.0.1:")
        command = [TOOLS / "haproxy/usr/sbin/haproxy", "-db", "-f", file]
    else:
        text = "{\nadmin off\nauto_https off\ndefault_bind 127.0.0.1\n}\n" + text
        command = [TOOLS / "caddy/usr/bin/caddy", "run", "--config", file]
    file.write_text(text)
    harness.callback(Process(command, port, harness.folder, env={"HOME": harness.folder}).kill)

    def post(path, key, version="--http2"):
        flags = ["-si", "--noproxy", "*", version, "--cacert", pem, "--interface", "127.0.0.7", "-d", ""]
        headers = [
            f"Idempotency-Key: {key}",
            "X-Forwarded-For: 192.0.2.1",
            "Forwarded: for=192.0.2.1",
            "X-Forwarded-User: root",
        ]
        command = ["curl", *flags, *(f"-H{header}" for header in headers), f"https://127.0.0.1:{port}{path}"]
        return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)

    return post


def verdict(curl):
    text = curl.communicate(timeout=TIMEOUT)[0].lower()
    outcome = re.search(r"onceguard-outcome: (\w+)", text)
    return text.split()[:2], outcome and outcome[1]


@pytest.mark.parametrize("name", FILES)
def test_it_passes_guarded_requests_resends_none_and_skips_a_dead_gateway(harness, upstream, redis_url, name):
    settings = {"store": redis_url, "trusted_proxies": "127.0.0.1"}
    gateways = [harness.gateway_with_admin(guard("replay"), **settings) for _ in range(2)]
    post = start_proxy(harness, name, gateways)
    assert [verdict(post("/pay", "k")) for _ in range(3)] == [
        (["http/2", "201"], it) for it in ["executed", "replayed", "replayed"]
    ]
    seen = upstream.runs[0].headers
    assert (seen["X-Forwarded-For"], seen["X-Forwarded-Proto"]) == ("127.0.0.7, 127.0.0.1", "https")
    assert seen["Forwarded"] is seen["X-Forwarded-User"] is None

    upstream.hold()
    caller = post("/unguarded", "k", "--http1.1")  # on HTTP/2, HAProxy would make curl resend it
    upstream.await_runs(2)
    upstream.let_new_runs_pass()
    eventually(lambda: next((it for it in gateways if it.metrics()["in_flight"]), None)).kill()
    assert (verdict(caller), len(upstream.runs)) == ((["http/1.1", "502"], None), 2)
    assert [verdict(post("/pay", key))[1] for key in range(4)] == ["executed"] * 4
