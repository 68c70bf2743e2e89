"""Asks Redis over a socket. Under load, starting redis-cli for each question adds seconds to each fault."""

from harness import Harness
from wire import connect


def read_lines(wire):
    """One reply, with an element on each line, as redis-cli prints it."""
    line = wire.input.readline()
    if not line:
        raise EOFError("the connection ended before a reply")
    kind, text = line[:1], line[1:].rstrip()
    if kind == b"*":
        return [each for _ in range(int(text)) for each in read_lines(wire)]
    if kind == b"$":
        text = wire.read_exactly(int(text) + 2)[:-2] if int(text) >= 0 else b""
    return [text.decode(errors="replace")]


def ask_all(port, *commands):
    """Sends them on one connection. No word may contain a space. A server that is away gives empty replies."""
    try:
        with connect(port) as wire:
            wire.send("".join(f"{command}\r\n" for command in commands).encode())
            return ["\n".join(read_lines(wire)).strip() for _ in commands]
    except (ConnectionError, EOFError):
        return [""] * len(commands)


class DirectRedis:
    def __init__(self, server):
        self.server = server

    def __getattr__(self, name):
        return getattr(self.server, name)

    def ask(self, *words):
        if words[0] == "--cluster":  # redis-cli's own tools
            return self.server.ask(*words)
        return ask_all(self.port, " ".join(map(str, words)))[0]


class DirectLab(Harness):
    def redis(self, *options, **settings):
        return DirectRedis(super().redis(*options, **settings))
