"""Three Django services under gunicorn and two gateways are all replaced, under steady traffic."""

import itertools
import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from databases import Postgresql
from harness import guard
from operating import all_keys
from processes import ROOT, Process
from waiting import TIMEOUT, eventually, unused_port

EXAMPLES = ROOT / "examples/receipts"
CALLERS = 8


class Service(Process):
    def __init__(self, harness, database):
        port = unused_port()
        command = [sys.executable, "-m", "gunicorn", "--bind", f"127.0.0.1:{port}", "--threads", 4, "--preload"]
        command += ["--pythonpath", EXAMPLES, f"django_payments:application_on('{database.url}?sslmode=disable')"]
        super().__init__(command, port, harness.folder, start_new_session=True)
        self.url = f"http://127.0.0.1:{port}"
        harness.callback(self.kill)

    def kill(self):
        if self.process.returncode is None:
            os.killpg(self.process.pid, signal.SIGKILL)  # with its worker
        self.process.wait()


class Traffic:
    """Each caller retries its payment, at either gateway, until it is made. Its amount is its number."""

    def __init__(self, harness, gateways):
        self.gateways = gateways
        self.numbers = itertools.count(1)
        self.paid = [[] for _ in range(CALLERS)]
        self.failures = []
        self.over = threading.Event()
        threads = harness.enter_context(ThreadPoolExecutor(CALLERS))
        harness.callback(self.over.set)
        self.callers = [threads.submit(self.pay_until_over, paid) for paid in self.paid]

    def pay_until_over(self, paid):
        while not self.over.is_set():
            number = next(self.numbers)
            gateways = itertools.islice(itertools.cycle(self.gateways), number % 2, None)
            paid.append((eventually(lambda: self.try_to_pay(next(gateways), number)), number))

    def try_to_pay(self, gateway, number):
        with suppress(OSError, EOFError):
            answer = gateway.call(f"POST /payments?cents={number}", key=number)
            if answer.status == 201:
                return answer.json["payment"]
            self.failures.append(answer.verdict)

    def await_progress(self):
        """Until every request that was under way has ended, and each caller has made a payment since."""
        counts = [len(paid) + 2 for paid in self.paid]
        eventually(lambda: all(len(paid) >= count for paid, count in zip(self.paid, counts)))

    def end(self):
        self.over.set()
        for caller in self.callers:
            caller.result()
        return sorted(itertools.chain(*self.paid))


@pytest.fixture
def database(harness):
    database = Postgresql(harness)
    database.create_receipts()
    database.script((EXAMPLES / "payments.sql").read_text())
    return database


def deploy(harness, database, store, **settings):
    services = [Service(harness, database) for _ in range(3)]
    paying, urls = guard("replay", match="POST /payments", **settings), [service.url for service in services]
    gateways = [
        harness.gateway_with_admin(paying, store=store, upstream=urls, timeouts={"grace": "200ms"}) for _ in range(2)
    ]
    traffic = Traffic(harness, gateways)
    traffic.await_progress()
    return services, gateways, traffic


def assert_each_payment_once(database, gateways, traffic):
    traffic.await_progress()
    assert traffic.end() == database.query("SELECT id, cents FROM payments ORDER BY id")
    eventually(lambda: {key["state"] for key in all_keys(gateways[0])} == {"done"})


def test_gracefully_without_receipts(harness, database, redis_url):
    services, gateways, traffic = deploy(harness, database, redis_url)
    for old in list(services):
        services = [*services[1:], Service(harness, database)]
        for gateway in gateways:
            gateway.reload(upstream=[service.url for service in services])
        traffic.await_progress()
        old.signal(signal.SIGTERM)
        assert old.process.wait(TIMEOUT) == 0
    for gateway in gateways:
        gateway.signal(signal.SIGTERM)
        assert gateway.process.wait(TIMEOUT) == 0
        gateway.start()
        traffic.await_progress()
    assert_each_payment_once(database, gateways, traffic)
    assert (traffic.failures, database.count("onceguard_receipts")) == ([], 0)


def test_by_kill_with_receipts(harness, database, redis_url):
    # A slow commit, so that kills meet payments that are made and have no reply yet.
    database.script(
        "CREATE FUNCTION linger() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(0.05); RETURN NULL; END';"
        "CREATE CONSTRAINT TRIGGER linger AFTER INSERT ON payments INITIALLY DEFERRED "
        "FOR EACH ROW EXECUTE FUNCTION linger()"
    )
    services, gateways, traffic = deploy(harness, database, redis_url, receipts=database.url, lease="2s")
    for process in services + gateways:
        process.kill()
        process.start()
        traffic.await_progress()
    assert_each_payment_once(database, gateways, traffic)
    assert traffic.failures
