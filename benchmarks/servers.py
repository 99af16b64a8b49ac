"""Starts a temporary PostgreSQL for the benchmarks."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import psycopg

from memhost.types.base import new_id

sys.path.append(str(Path(__file__).parents[1]))
from tests.postgres import Cluster, programs, sql


@contextmanager
def temporary_postgres() -> Iterator[str | None]:
    """Yield the server's URL, or None where PostgreSQL is not installed."""
    if not programs():
        yield None
        return
    with Cluster(fsync=True) as cluster:
        yield cluster.url(cluster.create_database())


@contextmanager
def scratch_schema(database_url: str, tables: str) -> Iterator[Callable[[], psycopg.Connection]]:
    name = new_id("baseline")
    sql(database_url, f"CREATE SCHEMA {name}; SET search_path = {name}; {tables}")
    try:
        yield partial(
            psycopg.connect, database_url, autocommit=True, options=f"-c search_path={name}"
        )
    finally:
        sql(database_url, f"DROP SCHEMA {name} CASCADE")
