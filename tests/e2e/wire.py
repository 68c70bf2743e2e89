"""HTTP/1.1 on a plain socket, for clients and upstreams that a test controls byte by byte."""

import json
import socket
import struct
from dataclasses import dataclass
from http.client import HTTPMessage, parse_headers

from waiting import TIMEOUT


@dataclass
class Message:
    line: str
    headers: HTTPMessage
    body: bytes = b""

    @property
    def status(self):
        return int(self.line.split()[1])

    @property
    def target(self):
        return self.line.split()[1]

    @property
    def outcome(self):
        return self.headers["Onceguard-Outcome"]

    @property
    def verdict(self):
        return self.status, self.outcome

    @property
    def json(self):
        return json.loads(self.body)


def head(line, headers=()):
    pairs = headers.items() if isinstance(headers, dict) else headers
    return "".join([f"{line}\r\n", *(f"{name}: {value}\r\n" for name, value in pairs), "\r\n"]).encode()


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


def request(route="POST /pay", body=b"", headers=(), key=None):
    """A dictionary as the body is sent as JSON."""
    sent = {"Host": "shop.test"}
    if isinstance(body, dict):
        body, sent["Content-Type"] = json.dumps(body), "application/json"
    body = body.encode() if isinstance(body, str) else body
    if body or not route.startswith(("GET", "HEAD")):
        sent["Content-Length"] = len(body)
    if key is not None:
        sent["Idempotency-Key"] = key
    return head(f"{route} HTTP/1.1", sent | dict(headers)) + body


def reply(status=201, body=b"", headers=()):
    body = json.dumps(body).encode() if isinstance(body, dict) else body
    pairs = headers.items() if isinstance(headers, dict) else headers
    return head(f"HTTP/1.1 {status} Scripted", [*pairs, ("Content-Length", len(body))]) + body


class Wire:
    def __init__(self, connection):
        self.socket = connection
        self.socket.settimeout(TIMEOUT)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.input = connection.makefile("rb")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def send(self, data):
        self.socket.sendall(data)
        return self

    def read_head(self):
        line = self.input.readline()
        if not line:
            raise EOFError("the connection ended before a message began")
        return Message(line.decode(errors="replace").rstrip("\r\n"), parse_headers(self.input))

    def read_exactly(self, size):
        data = self.input.read(size)
        if len(data) < size:
            raise EOFError("the connection ended within a message")
        return data

    def read_chunk(self):
        line = self.input.readline()
        if not line:
            raise EOFError("the connection ended before the last chunk")
        return self.read_exactly(int(line, 16) + 2)[:-2]

    def read_body(self, message):
        if message.headers["Transfer-Encoding"] == "chunked":
            message.body = b"".join(iter(self.read_chunk, b""))
        elif "Content-Length" in message.headers:
            message.body = self.read_exactly(int(message.headers["Content-Length"]))
        elif message.line.startswith("HTTP/") and message.status >= 200 and message.status not in (204, 304):
            message.body = self.input.read()
        return message

    def read(self):
        return self.read_body(self.read_head())

    def has_ended(self):
        """Waits for the peer's next move, and says whether it was to close."""
        try:
            return self.input.read(1) == b""
        except ConnectionResetError:
            return True

    def reset(self):
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.close()

    def close(self):
        self.input.close()
        self.socket.close()


def connect(port, host="127.0.0.1"):
    return Wire(socket.create_connection((host, port)))
