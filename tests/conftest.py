import gc
import os
import subprocess

import pytest
from hypothesis import settings

import memhost
from tests import postgres, stores
from tests.builders import PAUSED, Clock
from tests.pgbouncer import PooledCluster

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Keep the garbage collector away from modules and test items, which live to the end."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A test of both stores is slow on PostgreSQL, unless it is about the stores themselves."""
    for item in items:
        place = getattr(getattr(item, "callspec", None), "params", {}).get("place")
        if place == "postgres" and item.path.parent.name not in ("store", "released"):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True)
def _own_environment(monkeypatch, tmp_path):
    """No test may see the user's memory, configuration, transcripts or name in git."""
    for name in list(os.environ):
        if name.startswith("MEMHOST_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("MEMHOST_DATA", str(tmp_path / "data"))
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"):
        monkeypatch.setenv(name, str(tmp_path / name.lower()))
    for name in ("CLAUDE_PROJECT_DIR", "GEMINI_PROJECT_DIR"):
        monkeypatch.delenv(name, raising=False)
    for name, value in {"COUNT": "1", "KEY_0": "user.name", "VALUE_0": ""}.items():
        monkeypatch.setenv(f"GIT_CONFIG_{name}", value)


@pytest.fixture
def repository_of(monkeypatch, tmp_path):
    """Makes a git repository whose `user.name` is the given one."""
    monkeypatch.delenv("GIT_CONFIG_COUNT")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")

    def make(name):
        folder = tmp_path / "repositories" / name
        subprocess.run(["git", "init", "-q", folder], check=True)
        subprocess.run(["git", "-C", folder, "config", "user.name", name], check=True)
        return folder

    return make


@pytest.fixture
def data(tmp_path):
    return tmp_path / "data"


@pytest.fixture(scope="session")
def needs_postgres():
    if not postgres.programs():
        (pytest.fail if os.environ.get("REQUIRE_POSTGRES") else pytest.skip)(postgres.NOT_INSTALLED)


@pytest.fixture(scope="session")
def cluster(needs_postgres):
    """Shared, so a test that stops a server starts its own."""
    with (PooledCluster if postgres.POOLED else postgres.Cluster)() as cluster:
        yield cluster


@pytest.fixture
def database_url(cluster):
    """An empty database."""
    name = cluster.create_database()
    yield cluster.url(name)
    postgres.sql(cluster.url(), f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(scope="session")
def _reused_database_url(cluster):
    return cluster.url(cluster.create_database())


@pytest.fixture
def postgres_place(_reused_database_url):
    """An empty store. Its tables are reused, so a test that alters them takes `database_url`."""
    yield stores.Place.in_database(_reused_database_url)
    postgres.empty_tables(_reused_database_url)


@pytest.fixture(params=stores.KINDS)
def place(request):
    return stores.place_for(request.param, request)


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
async def host(data, clock):
    """Its pipeline runs only when asked."""
    async with memhost.open_host(data, config=PAUSED, clock=clock) as host:
        yield host


@pytest.fixture
def client(host):
    return host.client("acme")
