"""A service that records each run, and answers as a test tells it to."""

import socket
import threading
from contextlib import suppress

from waiting import TIMEOUT, eventually
from wire import Wire, reply


class Upstream:
    def __init__(self, port=0, tls=None, host="127.0.0.1"):
        self.listener = socket.create_server((host, port), backlog=1024)
        self.port = self.listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.tls = tls
        self.runs = []
        self.connections = 0
        self.running = 0
        self.most_at_once = 0
        self.lock = threading.Lock()
        self.gate = threading.Event()
        self.gate.set()
        # Either of these may be replaced. `answer` gives the bytes of a reply, or None to hang up. `handle` gets the
        # connection once a request's head is in, and returns True to keep it open.
        self.answer = lambda request, number: reply(201, {"run": number})
        self.handle = self.run
        threading.Thread(target=self.accept, daemon=True).start()

    def always(self, data):
        self.answer = lambda request, number: data

    def hold(self):
        """Makes new runs wait, until the function that it returns is called."""
        self.gate = threading.Event()
        return self.gate.set

    def let_new_runs_pass(self):
        self.hold()()

    def await_runs(self, count):
        eventually(lambda: len(self.runs) >= count)

    def run(self, wire, request):
        wire.read_body(request)
        with self.lock:
            gate = self.gate
            self.runs.append(request)
            number = len(self.runs)
            self.running += 1
            self.most_at_once = max(self.most_at_once, self.running)
        gate.wait(TIMEOUT)
        data = self.answer(request, number)
        with self.lock:
            self.running -= 1
        return data and wire.send(data) and b"Connection: close" not in data[:1000]

    def accept(self):
        with suppress(OSError):
            while True:
                connection, _ = self.listener.accept()
                self.connections += 1
                threading.Thread(target=self.serve, args=(connection,), daemon=True).start()

    def serve(self, connection):
        with suppress(OSError, EOFError), connection:
            with Wire(self.tls.wrap_socket(connection, server_side=True) if self.tls else connection) as wire:
                while self.handle(wire, wire.read_head()):
                    pass

    def close(self):
        self.gate.set()
        with suppress(OSError), self.listener:
            self.listener.shutdown(socket.SHUT_RDWR)
