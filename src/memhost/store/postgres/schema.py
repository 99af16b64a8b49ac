"""Create and migrate the PostgreSQL schema `memhost`."""

from typing import Any

import psycopg

from memhost.store import versions
from memhost.types.diagnostics import Code, MemhostError

SHARED_TABLES = r"""
    SELECT relname FROM pg_class
    WHERE relnamespace = 'memhost'::regnamespace AND relkind = 'r' AND relname LIKE 'all\_%'"""
_OLDEST_SERVER = 14


def migrations() -> list[str]:
    return versions.scripts(__package__, "migrations")


def lock(name: str) -> str:
    """Return SQL for the key of an advisory lock, named by a workspace id or an internal name."""
    return f"hashtextextended('memhost {name}', 0)"


def migrate(connection: psycopg.Connection[Any], settings: str) -> None:
    """Migrate in one transaction, so a second process waits and a crash leaves nothing behind."""
    _check_server(connection.info)
    if _version(connection) == len(migrations()):
        return
    connection.execute(
        f"""BEGIN ISOLATION LEVEL READ COMMITTED; {settings}; SET LOCAL statement_timeout = 0;
            SELECT pg_advisory_xact_lock({lock("(schema)")})"""
    )
    if not (version := _version(connection)):
        # An administrator may have created the schema already, for a role that cannot.
        if not _value(connection, "SELECT 1 FROM pg_namespace WHERE nspname = 'memhost'"):
            connection.execute("CREATE SCHEMA memhost")
        connection.execute("CREATE TABLE memhost.version AS SELECT 0 AS number")
    if version < len(migrations()):
        # Every transaction reads this table first, so none runs beside a migration.
        connection.execute("LOCK TABLE memhost.version")
        for (table,) in connection.execute(SHARED_TABLES):
            connection.execute(f"DROP VIEW {table.removeprefix('all_')}")
        for script in migrations()[version:]:
            connection.execute(script)
        for (table,) in connection.execute(SHARED_TABLES):
            _create_view(connection, table)
        connection.execute(f"UPDATE memhost.version SET number = {len(migrations())}")
    connection.execute("COMMIT")


def _value(connection: psycopg.Connection[Any], sql: str) -> Any:
    return next(iter(connection.execute(sql).fetchone() or ()), None)


def _version(connection: psycopg.Connection[Any]) -> int:
    made = "SELECT 1 FROM pg_tables WHERE schemaname = 'memhost' AND tablename = 'version'"
    if not _value(connection, made):
        return 0
    version: int = _value(connection, "SELECT number FROM memhost.version")
    versions.refuse_newer(version, len(migrations()))
    return version


def _create_view(connection: psycopg.Connection[Any], table: str) -> None:
    columns = _value(
        connection,
        f"""SELECT string_agg(attname, ', ' ORDER BY attnum) FROM pg_attribute
            WHERE attrelid = '{table}'::regclass AND attnum > 1 AND NOT attisdropped""",
    )
    # The subquery hides the workspace from the planner, and these statistics make it assume the
    # largest. If it took one for tiny, it would walk through all of it to find a single key.
    connection.execute(
        f"""ALTER TABLE {table} ALTER workspace SET DEFAULT own_workspace(),
                                ALTER workspace SET (n_distinct = 1),
                                ALTER workspace SET STATISTICS 1;
            CREATE VIEW {table.removeprefix("all_")} AS
            SELECT {columns} FROM {table} WHERE workspace = (SELECT own_workspace())"""
    )


def _check_server(server: psycopg.ConnectionInfo) -> None:
    if server.server_version < _OLDEST_SERVER * 10_000:
        message = f"memhost needs PostgreSQL {_OLDEST_SERVER} or later"
        raise MemhostError(Code.INVALID_CONFIGURATION, message)
    if server.parameter_status("server_encoding") != "UTF8":
        message = "the database's encoding is not UTF8; create one with `createdb -E UTF8`"
        raise MemhostError(Code.INVALID_CONFIGURATION, message)
