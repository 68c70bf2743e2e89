import os

import pytest
from selenium import webdriver

from databases import Postgresql
from harness import Harness
from topologies import Cluster, url_of


@pytest.fixture
def harness(tmp_path):
    with Harness(tmp_path) as harness:
        yield harness


@pytest.fixture
def upstream(harness):
    return harness.upstream


@pytest.fixture
def redis(harness):
    return harness.redis()


@pytest.fixture
def redis_url(redis):
    """With a timeout that a busy test machine does not reach."""
    return redis.url + "?timeout=10s"


@pytest.fixture
def sqlite_url(harness):
    return f"sqlite:{harness.folder}/keys.db"


@pytest.fixture
def memory_url():
    return "memory"


@pytest.fixture
def postgresql(harness):
    return Postgresql(harness)


@pytest.fixture
def postgresql_url(postgresql):
    return postgresql.url


@pytest.fixture
def cluster_url(harness):
    return url_of("cluster", Cluster(harness, node_timeout=60_000).nodes, "?timeout=10s")


@pytest.fixture
def store(request, kind):
    """For a test whose parameter `kind` is memory, sqlite, postgresql, redis or cluster."""
    return request.getfixturevalue(f"{kind}_url")


@pytest.fixture(params=["memory", "sqlite", "redis"])
def pair(request, harness):
    """Makes two gateways that share a store. The memory store is shared only by one gateway's threads."""

    def make(*guards, **settings):
        if request.param == "memory":
            return [harness.gateway(*guards, **settings)] * 2
        store = request.getfixturevalue(f"{request.param}_url")
        return [harness.gateway(*guards, store=store, **settings) for _ in range(2)]

    return make


@pytest.fixture
def browser(harness):
    options = webdriver.ChromeOptions()
    for flag in ["--headless=new", "--disable-dev-shm-usage", "--no-proxy-server"]:
        options.add_argument(flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # Chromium's sandbox does not start as root
    # This keeps the browser from reaching anything but loopback.
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    options.ignore_local_proxy_environment_variables()
    with webdriver.Chrome(options=options, service=webdriver.chrome.service.Service("/usr/bin/chromedriver")) as driver:
        yield driver
