"""Who asks: bearer tokens, addresses, issued tokens and pages on other origins."""

import base64
import hashlib
import hmac
import time

import jwt
import pytest

from harness import guard
from signing import ALGORITHMS, call_with, new_key, outcome_with, public_pem
from waiting import eventually
from wire import reply

SECRET = "0123456789abcdef" * 2


@pytest.mark.parametrize("algorithm", ["HS256", "HS512", *ALGORITHMS])
def test_a_refreshed_bearer_token_is_the_same_caller(harness, algorithm):
    if algorithm in ALGORITHMS:
        key, wrong_key = new_key(algorithm), new_key(algorithm)
        (harness.folder / "key.pem").write_bytes(public_pem(key).replace(b"\n", b"\r\n"))
        settings = {"public_key": "key.pem"}
    else:
        key, wrong_key, settings = SECRET, SECRET.upper(), {"secret": SECRET}
    gateway, now = harness.gateway(guard("replay", caller="jwt.sub"), jwt=settings), time.time()

    def outcome(signer=key, **claims):
        return outcome_with(gateway, jwt.encode(claims, signer, algorithm))

    assert outcome(sub="17", exp=int(now) + 600) == "executed"
    assert outcome(sub=17, exp=now + 900.5, nbf=int(now) - 1) == "replayed"
    unusual = {"sub": "17", "large": 2**64, "odd": "\0"}
    assert outcome_with(gateway, jwt.encode(unusual, key, algorithm, {"typ": "at+jwt"})) == "replayed"
    assert outcome(sub="18") == "executed"
    assert outcome(sub="17", exp=int(now) - 5, nbf=int(now) + 50) == "replayed"
    assert outcome(wrong_key, sub="17") == "unauthorized"
    for bad in [{"exp": int(now) - 61}, {"nbf": int(now) + 600}, {"exp": "never"}]:
        assert outcome(sub="17", **bad) == "unauthorized"
    assert outcome(sub="") == gateway.call(key="k").outcome == "key_missing"


@pytest.mark.parametrize(
    "settings, unverified",
    [
        ({"caller": "jwt.sub|header.Authorization"}, "executed"),
        ({"caller": "jwt.sub", "on_missing": "pass"}, "unguarded"),
    ],
)
def test_an_expired_token_never_becomes_another_caller(harness, upstream, settings, unverified):
    gateway = harness.gateway(guard("replay", **settings), jwt={"secret": SECRET, "leeway": "0s"})
    expired = jwt.encode({"sub": "17", "exp": time.time() - 1}, SECRET)
    refusal = gateway.call(key="k", headers={"Authorization": f"Bearer {expired}"})
    assert (refusal.verdict, refusal.json["detail"]) == ((401, "unauthorized"), "The bearer token has expired.")
    assert (refusal.headers["WWW-Authenticate"].split()[0], upstream.runs) == ("Bearer", [])
    assert outcome_with(gateway, "an-api-key") == unverified


def test_a_binary_secret_comes_from_a_file_in_base64(harness):
    secret = bytes(range(192, 256))
    (harness.folder / "secret.txt").write_bytes(b"\xef\xbb\xbf" + base64.encodebytes(secret).replace(b"\n", b"\r\n"))
    gateway = harness.gateway(guard("replay", caller="jwt.sub"), jwt={"secret_base64": "${file:secret.txt}"})
    assert outcome_with(gateway, jwt.encode({"sub": "17"}, secret, "HS384")) == "executed"


def test_a_token_for_another_issuer_or_audience_does_not_get_the_stored_reply(harness):
    settings = {"secret": SECRET, "issuer": "https://id.test", "audience": ["pay", "shop"]}
    gateway = harness.gateway(guard("replay", caller="jwt.sub"), jwt=settings)

    def call(**claims):
        whole = {"sub": "17", "iss": "https://id.test", "aud": "pay"} | claims
        return call_with(gateway, jwt.encode({name: it for name, it in whole.items() if it is not None}, SECRET))

    assert [call(aud=it).outcome for it in ["pay", "shop", ["mail", "pay"]]] == ["executed", "replayed", "replayed"]
    for audience in [None, "", "mail", "PAY", "pay mail", [], ["mail"], [["pay"]]]:
        assert call(aud=audience).json["detail"] == "The bearer token is for another audience."
    for issuer in [None, "https://id.test/", "https://id.test.other.test"]:
        assert call(iss=issuer).verdict == (401, "unauthorized")

    gateway.reload(jwt=settings | {"audience": "shop"})
    assert call().outcome == "unauthorized"


def test_every_key_of_a_pem_file_verifies(harness):
    keys = [(new_key(algorithm), algorithm) for algorithm in ["RS256", "ES256", "RS256"]]
    (harness.folder / "keys.pem").write_bytes(b"# next\n".join(public_pem(key) for key, _ in keys))
    gateway = harness.gateway(guard("replay", caller="jwt.sub"), jwt={"public_key": "keys.pem"})
    outcomes = [outcome_with(gateway, jwt.encode({"sub": "17"}, *key)) for key in keys]
    assert outcomes == ["executed", "replayed", "replayed"]


def test_a_bearer_token_does_not_choose_its_own_algorithm(harness):
    pem = public_pem(new_key("RS256"))
    (harness.folder / "key.pem").write_bytes(pem)
    gateway = harness.gateway(guard("replay", caller="jwt.sub"), jwt={"public_key": "key.pem"})

    signed = jwt.encode({"sub": "17"}, SECRET, "HS256").rpartition(".")[0]
    signature = base64.urlsafe_b64encode(hmac.digest(pem, signed.encode(), hashlib.sha256)).rstrip(b"=").decode()
    elliptic = jwt.encode({"sub": "17"}, new_key("ES256"), "ES256")
    for token in [f"{signed}.{signature}", jwt.encode({"sub": "17"}, None, "none"), elliptic, signed, "..", "a.b.c"]:
        assert outcome_with(gateway, token) == "unauthorized"


def test_a_bearer_token_that_was_good_still_expires(harness):
    gateway = harness.gateway(guard("replay", caller="jwt.sub"), jwt={"secret": SECRET, "leeway": "0s"})
    token = jwt.encode({"sub": "17", "exp": time.time() + 3}, SECRET)
    assert outcome_with(gateway, token) == "executed"
    eventually(lambda: outcome_with(gateway, token) == "unauthorized")


FORWARDED = {
    "X-Forwarded-For": "192.0.2.1, 10.0.0.9",
    "X-Forwarded-Proto": "https",
    "X-Forwarded-Host": "a.test",
    "Forwarded": "for=192.0.2.1",
}


def forwarding_headers(run):
    return {name: value for name, value in run.headers.items() if "forwarded" in name.lower()}


def test_what_a_stranger_says_of_earlier_hops_is_dropped(harness, upstream):
    gateway = harness.gateway(guard("window", caller="client_ip"), trusted_proxies="10.0.0.0/8")
    assert gateway.call(headers=FORWARDED | {"X_Forwarded_For": "192.0.2.7"}).outcome == "executed"
    assert gateway.call(headers={"X-Forwarded-For": "192.0.2.2"}).outcome == "duplicate"
    assert forwarding_headers(upstream.runs[0]) == {"X-Forwarded-For": "127.0.0.1", "X-Forwarded-Proto": "http"}


def test_a_trusted_proxy_is_believed(harness, upstream):
    gateway = harness.gateway(guard("window", caller="client_ip"), trusted_proxies=["127.0.0.1", "10.0.0.0/8"])
    assert gateway.call(headers=FORWARDED).outcome == "executed"
    assert gateway.call(headers={"X-Forwarded-For": "198.51.100.1, 192.0.2.1"}).outcome == "duplicate"
    assert gateway.call(headers={"X-Forwarded-For": "192.0.2.1, 192.0.2.2"}).outcome == "executed"
    assert forwarding_headers(upstream.runs[0]) == FORWARDED | {"X-Forwarded-For": "192.0.2.1, 10.0.0.9, 127.0.0.1"}


def test_an_issued_token_works_once_at_any_gateway(pair, upstream):
    a, b = pair(guard("window", caller="header.User", key="header.Token", token_route="/token"), secret=SECRET)
    issued = a.call("GET /token", headers={"User": 1})
    assert (issued.status, issued.headers["Cache-Control"], list(issued.json)) == (200, "no-store", ["token"])
    assert a.call("GET /token").outcome == "key_missing"

    token = issued.json["token"]
    attempts = [(2, token), (1, token.upper()), (1, token), (1, token), (1, token[:-1] + token[-1:].upper() + "0")]
    outcomes = [b.call(headers={"User": user, "Token": sent}).outcome for user, sent in attempts]
    assert outcomes == ["key_invalid", "key_invalid", "executed", "duplicate", "key_invalid"]
    assert len(upstream.runs) == 1


def test_a_used_token_goes_from_duplicate_to_expired_without_running_again(harness, upstream):
    gateway = harness.gateway(guard("window", ttl="3s", key="header.Token", token_route="GET /token"), secret=SECRET)
    token = gateway.call("GET /token").json["token"]
    last = eventually(lambda: (answer := gateway.call(headers={"Token": token})).status == 400 and answer)
    assert (last.json["detail"], len(upstream.runs)) == ("header.Token is a token that has expired.", 1)


def test_only_a_listed_origin_may_read_our_replies(harness, upstream):
    custom = {"key_missing": {"headers": {"X-Hint": "1"}}}
    gateway = harness.gateway(
        guard("replay", replies=custom), cors_origins=["HTTPS://App.test:443/", "http://b.test:81"]
    )
    refusal = gateway.call(headers={"Origin": "https://app.test"})
    assert refusal.headers["Access-Control-Allow-Origin"] == "https://app.test"
    assert refusal.headers["Access-Control-Allow-Credentials"] == "true"
    assert {"Onceguard-Outcome", "X-Hint"} <= set(refusal.headers["Access-Control-Expose-Headers"].split(", "))

    for stranger in ["https://app.test.evil.test", "http://app.test", "null"]:
        refusal = gateway.call(headers={"Origin": stranger})
        assert (refusal.headers["Access-Control-Allow-Origin"], refusal.headers["Vary"]) == (None, "Origin")

    upstream.always(reply(headers={"Access-Control-Allow-Origin": "https://app.test"}))
    for origin in ["https://app.test", "http://b.test:81"]:
        assert gateway.call(key="k", headers={"Origin": origin}).headers.get_all("Access-Control-Allow-Origin") == [
            origin
        ]


def test_a_preflight_is_never_guarded(harness):
    gateway = harness.gateway(guard("replay", match="OPTIONS /pay"))
    preflight = {"Origin": "https://app.test", "Access-Control-Request-Method": "POST"}
    assert gateway.call("OPTIONS /pay", headers=preflight).verdict == (201, None)
    assert gateway.call("OPTIONS /pay").outcome == "key_missing"
