"""Where a run keeps its store, how gateways reach it, and how its disk is made full."""

import shutil
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg

from tests import postgres
from tests.chaos import disks
from tests.relay import Relay

TMPFS, LIMIT = "tmpfs", "limit"


class SqliteSite:
    def __init__(self, stack, folder, full_disk):
        self._data = folder / "data"
        self._data.mkdir()
        # Not by default, since fsync on a tmpfs does nothing.
        mounted = full_disk == TMPFS and disks.mount_tmpfs(self._data, stack)
        self.full_disk = TMPFS if mounted else LIMIT
        self.location = {"data_dir": self._data}

    def flags_for(self, gateway_name):
        return ["--data", self._data]

    def disk_full(self, gateways):
        if self.full_disk == TMPFS:
            return disks.filled(self._data)
        return disks.writes_forbidden([gateway.process.pid for gateway in gateways])


class PostgresSite:
    def __init__(self, stack, folder, full_disk):
        self._stack = stack
        # Not in `folder`, which the server's user may not enter.
        self._tables = Path(stack.enter_context(tempfile.TemporaryDirectory("-memhost-tables")))
        mounted = full_disk != LIMIT and disks.mount_tmpfs(self._tables, stack)
        self.full_disk = TMPFS if mounted else LIMIT
        self.cluster = stack.enter_context(postgres.Cluster(fsync=True))
        # The write-ahead log stays on the real disk, so every commit waits for a real fsync.
        shutil.chown(self._tables, self.cluster.folder.stat().st_uid)
        postgres.sql(self.cluster.url(), f"CREATE TABLESPACE small LOCATION '{self._tables}'")
        self._database = self.cluster.create_database("TABLESPACE small")
        self.location = {"database_url": self.cluster.url(self._database)}
        self.relays = {}

    def flags_for(self, gateway_name):
        relay = self.relays[gateway_name] = self._stack.enter_context(Relay(self.cluster.port))
        return ["--database-url", self.cluster.url(self._database, port=relay.port)]

    def disk_full(self, gateways):
        return disks.filled(self._tables) if self.full_disk == TMPFS else self._sessions_limited()

    @contextmanager
    def _sessions_limited(self):
        """One that cannot write the log panics, as on a full disk, and the server recovers."""
        url, theirs = (
            self.cluster.url(),
            f"FROM pg_stat_activity WHERE datname = '{self._database}'",
        )
        pids = [pid for (pid,) in postgres.sql(url, f"SELECT pid {theirs}")]
        disks.forbid_writes_for_good(pids, (self.cluster.folder / "data").stat())
        yield
        with suppress(psycopg.OperationalError):  # a server in recovery has ended them all
            postgres.sql(url, f"SELECT pg_terminate_backend(pid) {theirs}")


SITES = {"sqlite": SqliteSite, "postgres": PostgresSite}
