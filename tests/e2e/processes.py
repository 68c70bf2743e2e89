"""Real gateways and Redis servers, on loopback."""

import json
import os
import signal
import subprocess
from pathlib import Path

from waiting import TIMEOUT, accepts, eventually
from wire import connect, request

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("ONCEGUARD_BUILD", ROOT / "build/asan")).resolve()
ONCEGUARD = BUILD / "bin/onceguard"
TOOLS = ROOT / "build/tools"  # what ./run has unpacked
ADMIN_TOKEN = "token-of-the-operator"
REDIS_SERVER = os.environ.get("ONCEGUARD_TEST_REDIS", "redis-server")


def onceguard(*words, **options):
    return subprocess.run([ONCEGUARD, *map(str, words)], capture_output=True, text=True, timeout=TIMEOUT, **options)


class Process:
    def __init__(self, command, port, folder, **options):
        self.command = list(map(str, command))
        self.port = port
        self.folder = folder
        self.options = options
        self.output = folder / f"{port}.log"
        self.start()

    def start(self):
        with self.output.open("ab") as output:
            options = {"stdout": output, "stderr": output, "cwd": self.folder} | self.options
            self.process = subprocess.Popen(self.command, **options)
        eventually(lambda: self.process.poll() is not None or accepts(self.port))
        assert self.process.poll() is None, self.text()

    def text(self):
        return self.output.read_text(errors="replace")

    def signal(self, number):
        self.process.send_signal(number)

    def pause(self):
        self.signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.process.pid, os.WSTOPPED)

    def resume(self):
        self.signal(signal.SIGCONT)

    def kill(self):
        self.process.kill()
        self.process.wait()


class Gateway(Process):
    def connect(self):
        return connect(self.port)

    def begin(self, *arguments, **options):
        """Sends a request, and returns the connection to read its reply from."""
        return self.connect().send(request(*arguments, **options))

    def call(self, *arguments, **options):
        with self.begin(*arguments, **options) as wire:
            return wire.read()

    def admin(self, route, body=b"", token=ADMIN_TOKEN, headers=()):
        with connect(self.admin_port) as wire:
            return wire.send(request(route, body, {"Authorization": f"Bearer {token}"} | dict(headers))).read()

    def metrics(self):
        lines = self.admin("GET /metrics").body.decode().splitlines()
        return {line.split()[0].removeprefix("onceguard_"): float(line.split()[1]) for line in lines if line[0] != "#"}

    def events(self, name):
        lines = [json.loads(line) for line in self.text().splitlines(keepends=True) if line.endswith("\n")]
        return [line for line in lines if line["event"] == name]

    def await_event(self, name, count=1):
        eventually(lambda: len(self.events(name)) >= count)
        return self.events(name)[count - 1]

    def reload(self, **settings):
        """Returns the errors, if the gateway refuses the file."""
        reloads, errors = len(self.events("reloaded")), len(self.events("reload_refused"))
        whole = json.loads(self.config.read_text()) | settings
        self.config.write_text(json.dumps({name: value for name, value in whole.items() if value is not None}))
        self.signal(signal.SIGHUP)
        eventually(lambda: self.events("reloaded")[reloads:] or self.events("reload_refused")[errors:])
        return "".join(line["detail"] for line in self.events("reload_refused")[errors:])

    def stop_gracefully(self):
        """Waits for the whole drain, which stop() cuts short."""
        self.signal(signal.SIGTERM)
        assert self.process.wait(TIMEOUT) == 0, self.text()

    def stop(self):
        """A clean exit shows that no sanitizer found anything, a leak included."""
        if self.process.returncode is not None:
            return
        self.resume()
        self.signal(signal.SIGTERM)
        try:
            self.process.wait(0.5)
        except subprocess.TimeoutExpired:
            self.signal(signal.SIGINT)
        assert self.process.wait(TIMEOUT) == 0, self.text()
        assert '"internal_error"' not in self.text()


class Redis(Process):
    @property
    def url(self):
        return f"redis://{self.address}"

    @property
    def address(self):
        return f"127.0.0.1:{self.port}"

    def ask(self, *words):
        command = ["redis-cli", "-p", str(self.port), *map(str, words)]
        return subprocess.run(command, capture_output=True, timeout=TIMEOUT).stdout.decode(errors="replace").strip()

    def records(self):
        """The keys of records, without those of the index of unknown keys."""
        return self.ask("KEYS", "*:" + "[0-9a-f]" * 64).split()

    def await_waiters(self, gateways=1):
        """Waits until that many loops have subscribed to a key."""

        def subscriptions():
            return sum(int(self.ask("PUBSUB", "NUMSUB", name).split()[1]) for name in self.channels())

        eventually(lambda: subscriptions() >= gateways)

    def channels(self):
        return self.ask("PUBSUB", "CHANNELS").split()
