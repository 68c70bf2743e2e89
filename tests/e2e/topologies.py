"""Redis as it is run in production."""

import re
import subprocess

from processes import ROOT
from waiting import eventually

# A Sentinel reconnects at most once a second, so it may not hear from a new master for that long. With 1000 it takes
# that for a failure, and fails over again.
DOWN_AFTER_MILLISECONDS = 2000


def documented_user():
    """The user that the manual tells people to make."""
    rules = re.findall(r"^ACL SETUSER onceguard (.*)", (ROOT / "docs/stores.md").read_text(), re.M)
    return ["ACL", "SETUSER", "onceguard", *" ".join(rules).replace(">PASSWORD", ">p@ss").split()]


def is_master(server):
    return server.ask("ROLE").startswith("master")


def is_followed(master):
    """Whether a replica acknowledges a write. Neither command names a key, so any node of a cluster takes them."""
    command = ["redis-cli", "-p", str(master.port)]
    output = subprocess.run(command, input="PUBLISH probe 1\nINFO replication\n", capture_output=True, text=True).stdout
    return "state=online" in output and "offset=0," not in output


def replicated(harness, *options):
    master = harness.redis(*options)
    replica = harness.redis(*options, lines=[f"replicaof 127.0.0.1 {master.port}"])
    eventually(lambda: is_followed(master))
    return master, replica


def sentinels(harness, master, count=1, lines=(), password=None):
    watch = [f"sentinel monitor main 127.0.0.1 {master.port} {count // 2 + 1}"]
    watch += [f"sentinel down-after-milliseconds main {DOWN_AFTER_MILLISECONDS}"]
    watch += ["sentinel failover-timeout main 3000", *lines]
    started = [
        harness.redis("--sentinel", lines=watch + [f"requirepass {password}"] * bool(password)) for _ in range(count)
    ]
    for sentinel in started:
        sign_in = ["--no-auth-warning", "-a", password] if password else []
        eventually(lambda: "master-link-status\nok" in sentinel.ask(*sign_in, "SENTINEL", "REPLICAS", "main"))
        eventually(lambda: f"num-other-sentinels\n{count - 1}" in sentinel.ask(*sign_in, "SENTINEL", "MASTER", "main"))
    return started


def url_of(form, servers, rest=""):
    return f"redis+{form}://{','.join(server.address for server in servers)}{rest}"


class Cluster:
    def __init__(self, harness, *options, replicas=0, node_timeout=2000):
        flags = [
            "--cluster-enabled",
            "yes",
            "--cluster-node-timeout",
            node_timeout,
            "--cluster-allow-replica-migration",
            "no",
            # A cluster does not replicate PUBLISH, so is_followed has to wait for the master's next ping.
            "--repl-ping-replica-period",
            1,
        ]
        self.nodes = [harness.redis(*flags, *options) for _ in range(3 * (1 + replicas))]
        addresses = [node.address for node in self.nodes]
        self.nodes[0].ask("--cluster", "create", *addresses, "--cluster-replicas", replicas, "--cluster-yes")
        eventually(lambda: self.is_whole() and (not replicas or all(map(is_followed, self.masters()))))

    def is_whole(self):
        return all("cluster_state:ok" in node.ask("CLUSTER", "INFO") for node in self.nodes)

    def masters(self):
        return [node for node in self.nodes if is_master(node)]

    def replica_of(self, master):
        return next(
            node for node in self.nodes if node.ask("ROLE").split()[:3] == ["slave", "127.0.0.1", str(master.port)]
        )

    def reshard(self, source, target, slots):
        ids = [node.ask("CLUSTER", "MYID") for node in (source, target)]
        flags = ["--cluster-from", ids[0], "--cluster-to", ids[1], "--cluster-slots", slots, "--cluster-yes"]
        return source.ask("--cluster", "reshard", source.address, *flags)
