"""What is acknowledged is synced in a way that outlasts a power cut, on macOS too."""

import errno
import fcntl
import os
from types import SimpleNamespace

import pytest

from memhost.store import disk
from tests.stores import Place


def test_the_workspace_and_the_control_file_ask_for_a_full_sync(data):
    place, settings = Place.in_folder(data), "SELECT * FROM pragma_synchronous, pragma_fullfsync"
    with place.tampering() as tx:
        assert tx.rows(settings) == [(2, 1)]
    with place.store() as store, store.control(write=True) as tx:
        assert tx.rows(settings) == [(2, 1)]


@pytest.mark.parametrize(("refuses", "expected"), [(False, [51]), (True, [51, "fsync"])])
def test_macos_flushes_the_drives_cache_where_it_can(monkeypatch, tmp_path, refuses, expected):
    calls = []

    def control(_file, command):
        calls.append(command)
        if refuses:
            raise OSError(errno.ENOTSUP, "not supported")

    monkeypatch.setattr(disk, "sys", SimpleNamespace(platform="darwin"))
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", control)
    monkeypatch.setattr(os, "fsync", lambda _: calls.append("fsync"))
    with (tmp_path / "file").open("wb") as file:
        file.write(b"kept")
        disk.sync_file(file)
        assert (calls, (tmp_path / "file").read_bytes()) == (expected, b"kept")
