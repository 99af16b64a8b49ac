"""A throw-away PostgreSQL server on loopback."""

import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import psycopg

# PostgreSQL refuses to run as root.
_IS_ROOT = hasattr(os, "geteuid") and os.geteuid() == 0
OWNER = {"user": "nobody", "group": "nogroup", "extra_groups": []} if _IS_ROOT else {}
POOLED = bool(os.environ.get("THROUGH_PGBOUNCER"))
NOT_INSTALLED = "PostgreSQL's server is not installed: no initdb on PATH or in /usr/lib/postgresql"


def programs():
    """The folder of `initdb` and `pg_ctl`, or None."""
    if on_path := shutil.which("initdb"):
        return Path(on_path).resolve().parent
    debian = Path("/usr/lib/postgresql").glob("*/bin/initdb")
    newest = max(debian, key=lambda path: float(path.parts[-3]), default=None)
    return newest and newest.parent


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


class Cluster:
    def __init__(self, *, fsync=False, under=None):
        self.folder = Path(tempfile.mkdtemp(prefix="memhost-postgres-", dir=under))
        self.port = free_port()
        self._options = f"-h 127.0.0.1 -p {self.port} -k '' -c fsync={'on' if fsync else 'off'}"
        self._numbers = itertools.count(1)

    def __enter__(self):
        if OWNER:
            shutil.chown(self.folder, OWNER["user"])
        self._run("initdb", "-A", "trust", "-U", "test", "-E", "UTF8", "--locale=C", "-N")
        self.start()
        return self

    def __exit__(self, *_):
        if (self.folder / "data" / "postmaster.pid").exists():
            self.stop()
        shutil.rmtree(self.folder)

    def _run(self, program, *arguments):
        command = [programs() / program, "-D", "data", *arguments]
        subprocess.run(command, cwd=self.folder, check=True, stdout=subprocess.DEVNULL, **OWNER)

    def start(self):
        self._run("pg_ctl", "-w", "-l", "log", "-o", self._options, "start")

    def stop(self, mode="immediate"):
        """`immediate` is a crash: the next start recovers from the write-ahead log."""
        self._run("pg_ctl", "-w", "-m", mode, "stop")

    def url(self, database="postgres", *, port=None):
        return f"postgresql://test@127.0.0.1:{port or self.port}/{database}"

    def create_database(self, options=""):
        """Returns its name."""
        name = f"memory_{next(self._numbers)}"
        sql(self.url(), f"CREATE DATABASE {name} {options}")
        return name


def empty_tables(url):
    """End the other connections to a store, and remove every row but its version.

    A pooler's idle connections stay, since it might hand one out before it has seen it end.
    """
    others = """SELECT pg_terminate_backend(pid) FROM pg_stat_activity
                WHERE datname = current_database() AND pid <> pg_backend_pid()
                  AND (xact_start IS NOT NULL OR NOT %s)"""
    used = """SELECT string_agg(oid::regclass::text, ', ') FROM pg_class
              WHERE relnamespace = 'memhost'::regnamespace AND relkind = 'r'
                AND relname <> 'version' AND pg_relation_size(oid) > 0"""
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(others, [POOLED])
        if tables := connection.execute(used).fetchone()[0]:
            connection.execute(f"TRUNCATE {tables} RESTART IDENTITY")


def sql(url, statement, values=None):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement, values)
        return cursor.fetchall() if cursor.description else None
