"""Each store, set up to keep its writes, with the faults that it can have. A fault returns once it is over."""

import shutil
import sqlite3
import time
from contextlib import closing

from databases import Postgresql
from redis_client import ask_all
from topologies import Cluster, is_master, replicated, sentinels, url_of
from waiting import eventually

DURABLE = ["--appendonly", "yes", "--appendfsync", "always"]


def is_acknowledged(master):
    """Whether a replica acknowledges a write. Newer servers' WAIT covers only what its own connection wrote."""
    writes = [f"SET probe:{number} 1" for number in range(8)]  # each master of a cluster has one of these
    replies = ask_all(master.port, *writes, "WAIT 1 50")
    return "OK" in replies and replies[-1] == "1"


def fields(reply):
    lines = reply.split("\n")
    return dict(zip(lines[::2], lines[1::2]))


class OnSqlite:
    def __init__(self, harness, random):
        self.random = random
        self.file = harness.folder / "keys.db"
        self.url = f"sqlite:{self.file}"
        self.faults = [self.hold_the_file]

    def is_usable(self):
        return True

    def connect(self):
        return closing(sqlite3.connect(self.file, timeout=60, isolation_level=None))

    def wipe(self):
        with self.connect() as database:
            database.execute("DELETE FROM records")

    def count_keys(self):
        with self.connect() as database:
            return database.execute("SELECT count(*) FROM records").fetchone()[0]

    def hold_the_file(self):
        with self.connect() as database:
            database.execute("BEGIN IMMEDIATE")
            time.sleep(self.random.uniform(0.5, 3))


class OnPostgresql:
    """A primary and its synchronous standby. They take turns at two ports."""

    def __init__(self, harness, random):
        self.harness = harness
        self.random = random
        self.primary = Postgresql(harness)
        self.add_standby()
        self.url = f"postgresql://shop@127.0.0.1:{self.primary.port},127.0.0.1:{self.standby.port}/postgres"
        self.faults = [
            self.cut_connections,
            self.lock_the_table,
            self.restart,
            self.restart_the_standby,
            self.fail_over,
        ]

    def add_standby(self, port=None):
        self.standby = Postgresql(self.harness, primary=self.primary, port=port)
        self.primary.await_synchronous_standby()

    def is_usable(self):
        return self.primary.has_synchronous_standby()

    def wipe(self):
        self.primary.query("TRUNCATE onceguard_records")

    def count_keys(self):
        return self.primary.count("onceguard_records")

    def cut_connections(self):
        self.primary.query(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'onceguard'"
        )

    def lock_the_table(self):
        with closing(self.primary.connect()) as connection:
            self.primary.execute(connection, "LOCK onceguard_records IN SHARE MODE")
            time.sleep(self.random.uniform(0.5, 3))

    def restart(self):
        self.primary.kill()
        self.primary.start()

    def restart_the_standby(self):
        self.standby.kill()
        time.sleep(self.random.uniform(0.5, 3))
        self.standby.start()

    def fail_over(self):
        old, self.primary = self.primary, self.standby
        old.kill()
        shutil.rmtree(old.folder / "data")
        self.primary.promote()
        self.add_standby(old.port)


class OnRedis:
    # With replicas, a longer one would start a failover of its own.
    longest_stall = 2.5

    def __init__(self, harness, random):
        self.random = random
        self.servers = [harness.redis(*DURABLE)]
        self.url = self.servers[0].url
        self.faults = [self.cut_connections, self.stall_a_master, self.restart]

    def masters(self):
        return list(filter(is_master, self.servers))

    def is_usable(self):
        return self.servers[0].ask("PING") == "PONG"

    def wipe(self):
        for master in self.masters():
            assert master.ask("FLUSHALL") == "OK"

    def count_keys(self):
        return sum(int(master.ask("DBSIZE")) for master in self.masters())

    def cut_connections(self):
        for master in self.masters():
            for kind in ["normal", "pubsub"]:
                master.ask("CLIENT", "KILL", "TYPE", kind)

    def stall_a_master(self):
        master = self.random.choice(self.masters())
        master.pause()
        time.sleep(self.random.uniform(0.3, self.longest_stall))
        master.resume()

    def restart(self):
        self.servers[-1].kill()
        self.servers[-1].start()


class OnSentinel(OnRedis):
    longest_stall = 0.6

    def __init__(self, harness, random):
        self.random = random
        self.servers = list(replicated(harness, *DURABLE))
        self.sentinels = sentinels(harness, self.servers[0], 3)
        for sentinel in self.sentinels:
            # A failover has to wait until each has seen the replica, and by default they look every ten seconds.
            sentinel.ask("SENTINEL", "DEBUG", "INFO-PERIOD", 2000)
        self.url = url_of("sentinel", self.sentinels, "/main?replicas=1")
        self.faults = [self.cut_connections, self.stall_a_master, self.restart, self.kill_the_master, self.fail_over]

    def is_named(self, master):
        return all(
            each.ask("SENTINEL", "GET-MASTER-ADDR-BY-NAME", "main").endswith(str(master.port))
            for each in self.sentinels
        )

    def is_failing_over(self):
        return any("failover_in_progress" in each.ask("SENTINEL", "MASTER", "main") for each in self.sentinels)

    def is_usable(self):
        self.servers.sort(key=is_master, reverse=True)
        return not self.is_failing_over() and self.is_named(self.servers[0]) and is_acknowledged(self.servers[0])

    def can_promote(self, sentinel):
        replica = fields(sentinel.ask("SENTINEL", "REPLICAS", "main"))
        return (replica.get("port"), replica.get("master-link-status")) == (str(self.servers[1].port), "ok")

    def await_master_and_replica(self):
        """Asks for the roles again, as Sentinel may have failed over by itself since the last fault."""
        eventually(lambda: self.is_usable() and all(map(self.can_promote, self.sentinels)), 60)
        return self.servers

    def demote(self, old, new):
        eventually(lambda: self.is_named(new), 90)
        if old.process.poll() is not None:
            old.start()
        # Sentinel would do this too, ten seconds later.
        eventually(lambda: old.ask("REPLICAOF", "127.0.0.1", new.port).startswith("OK"))
        old.ask("CONFIG", "REWRITE")

    def kill_the_master(self):
        master, replica = self.await_master_and_replica()
        master.kill()
        self.demote(master, replica)

    def fail_over(self):
        master, replica = self.await_master_and_replica()
        eventually(lambda: self.sentinels[0].ask("SENTINEL", "FAILOVER", "main") == "OK")
        self.demote(master, replica)


class OnCluster(OnRedis):
    longest_stall = 1.2

    def __init__(self, harness, random):
        self.random = random
        self.cluster = Cluster(harness, *DURABLE, replicas=1, node_timeout=3000)
        self.servers = self.cluster.nodes
        self.url = url_of("cluster", self.servers[:3], "?replicas=1")
        self.faults = [self.cut_connections, self.stall_a_master, self.reshard, self.kill_a_master, self.fail_over]

    def is_usable(self):
        return self.cluster.is_whole() and len(masters := self.masters()) == 3 and all(map(is_acknowledged, masters))

    def reshard(self):
        self.cluster.reshard(*self.random.sample(self.masters(), 2), 100)

    def kill_a_master(self):
        master = self.random.choice(self.masters())
        replica = self.cluster.replica_of(master)
        master.kill()
        eventually(lambda: is_master(replica), 90)
        master.start()

    def fail_over(self):
        replica = self.cluster.replica_of(self.random.choice(self.masters()))
        eventually(lambda: is_master(replica) or (replica.ask("CLUSTER", "FAILOVER") and time.sleep(0.3)), 90)


DEPLOYMENTS = {
    "sqlite": OnSqlite,
    "postgresql": OnPostgresql,
    "redis": OnRedis,
    "sentinel": OnSentinel,
    "cluster": OnCluster,
}
