"""A new workspace's file starts from an image, and counts as empty until a write commits."""

from contextlib import closing

import apsw
import pytest

from memhost.store.sqlite.database import migrations, new_file_image
from tests.failures import fails
from tests.store.test_versions import add_a_migration
from tests.stores import Place


@pytest.fixture
def place(data):
    return Place.in_folder(data)


@pytest.fixture
def file(data):
    return data / "workspaces" / "acme.db"


def leave_an_image(file):
    """As a process does that is killed before its first commit."""
    file.parent.mkdir(parents=True)
    file.write_bytes(new_file_image("workspace"))


def contents(connection):
    schema = connection.execute("SELECT type, name, sql FROM sqlite_schema ORDER BY 2").fetchall()
    tables = [name for kind, name, _ in schema if kind == "table"]
    rows = {name: connection.execute(f"SELECT * FROM {name}").fetchall() for name in tables}
    pragmas = ("user_version", "application_id", "journal_mode", "page_size", "integrity_check")
    return schema, rows, [connection.pragma(name) for name in pragmas]


def test_it_equals_a_file_that_ran_the_migrations_without_running_any(place, file, tmp_path):
    new_file_image("workspace")
    statements = []

    def trace(connection):
        connection.exec_trace = lambda _, sql, __: statements.append(sql) or True

    apsw.connection_hooks.append(trace)
    try:
        with place.tampering():
            pass
    finally:
        apsw.connection_hooks.remove(trace)
    assert "COMMIT" in statements
    assert not [sql for sql in statements if "CREATE" in sql]
    with (
        closing(apsw.Connection(str(file))) as copied,
        closing(apsw.Connection(str(tmp_path / "replayed.db"))) as replayed,
    ):
        replayed.pragma("journal_mode", "wal")
        for script in migrations("workspace"):
            replayed.execute(script)
        replayed.pragma("user_version", len(migrations("workspace")))
        replayed.pragma("application_id", int.from_bytes(b"ZERO"))
        assert contents(copied) == contents(replayed)


def test_a_first_write_that_fails_leaves_no_workspace(place, file):
    def fail_to_write():
        with place.tampering():
            assert (file.exists(), place.workspaces()) == (True, [])
            raise KeyError

    with pytest.raises(KeyError):
        fail_to_write()
    assert list(file.parent.iterdir()) == []


def test_an_image_that_a_crash_left_is_no_workspace(place, file):
    leave_an_image(file)
    with place.store() as store:
        assert not store.delete("acme", lambda _: None)
    assert not file.exists()
    file.write_bytes(new_file_image("workspace"))
    assert place.workspaces() == []


def test_an_older_image_gets_the_later_migrations(place, file, monkeypatch):
    leave_an_image(file)
    add_a_migration(monkeypatch)
    with place.tampering() as tx:
        assert tx.value("SELECT count(colour) FROM records") == 0
    assert place.workspaces() == ["acme"]


def test_a_newer_image_is_refused(place, file, monkeypatch):
    with monkeypatch.context() as patch:
        add_a_migration(patch)
        leave_an_image(file)
    with fails("store_unreadable", "newer memhost"), place.tampering():
        pass


def test_a_damaged_version_does_not_make_a_workspace_count_as_empty(place, file):
    with place.tampering() as tx:
        tx.execute("UPDATE state SET last_seq = 7")
    with closing(apsw.Connection(str(file))) as connection:
        connection.pragma("user_version", int.from_bytes(new_file_image("workspace")[60:64]))
    before = file.read_bytes()
    with fails("store_unreadable"), place.tampering():
        pass
    assert file.read_bytes() == before
