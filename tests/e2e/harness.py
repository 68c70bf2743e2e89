"""Starts the parts of a test, and ends them all."""

import json
from contextlib import ExitStack

from processes import ADMIN_TOKEN, ONCEGUARD, REDIS_SERVER, Gateway, Redis
from upstream import Upstream
from waiting import accepts, eventually, unused_port


def guard(mode, **settings):
    return {"name": mode, "match": "POST /pay", "mode": mode, "caller": "none"} | settings


class Harness(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.upstream = self.new_upstream()

    def new_upstream(self, *arguments, **options):
        upstream = Upstream(*arguments, **options)
        self.callback(upstream.close)
        return upstream

    def write_config(self, name, *guards, **settings):
        # JSON is YAML.
        whole = {"upstream": self.upstream.url, "store": "memory", "threads": 2, "guards": guards} | settings
        (self.folder / name).write_text(json.dumps(whole, indent=1, ensure_ascii=False), encoding="utf-8")
        return self.folder / name

    def gateway(self, *guards, **settings):
        port = unused_port()
        config = self.write_config(f"{port}.yaml", *guards, **settings)
        gateway = self.serve("-c", config, port=port)
        gateway.config = config
        return gateway

    def gateway_with_admin(self, *guards, **settings):
        port = unused_port()
        admin = {"listen": f"127.0.0.1:{port}", "token": ADMIN_TOKEN} | settings.pop("admin", {})
        gateway = self.gateway(*guards, admin={name: value for name, value in admin.items() if value}, **settings)
        gateway.admin_port = port
        eventually(lambda: accepts(port))
        return gateway

    def serve(self, *flags, port=None, host="127.0.0.1", **options):
        port = port or unused_port()
        gateway = Gateway([ONCEGUARD, "serve", "--listen", f"{host}:{port}", *flags], port, self.folder, **options)
        self.callback(gateway.kill)
        self.callback(gateway.stop)
        return gateway

    def redis(self, *options, port=None, lines=()):
        port = port or unused_port()
        folder = self.folder / f"redis-{port}"
        folder.mkdir()
        # A Sentinel, and a server that Sentinel moves, write their state to this file.
        (folder / "redis.conf").write_text("\n".join([f"port {port}", "bind 127.0.0.1", *lines, ""]))
        usual = [] if "--sentinel" in options else ["--save", "", "--repl-diskless-sync-delay", 0]
        redis = Redis([REDIS_SERVER, folder / "redis.conf", *usual, *options], port, folder)
        self.callback(redis.kill)
        return redis
