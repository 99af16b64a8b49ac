"""Either store, with a clock that moves only when told to."""

from contextlib import closing, contextmanager
from dataclasses import dataclass

import pytest

from memhost.host.configuration import StoreLocation
from memhost.types.settings import StoreSettings
from tests import postgres
from tests.builders import Clock, bytes_in

KINDS = ["sqlite", "postgres"]
POSTGRES_IS_SLOW = ["sqlite", pytest.param("postgres", marks=pytest.mark.slow)]


class DatabaseClock(Clock):
    """It takes the place of the server's own, which is the only one that PostgreSQL goes by."""

    def __init__(self, url):
        super().__init__()
        self._url = url
        self.advance(0)

    def advance(self, seconds):
        super().advance(seconds)
        postgres.sql(
            self._url,
            f"""CREATE OR REPLACE FUNCTION memhost.clock() RETURNS float8
                LANGUAGE sql AS 'SELECT {self.now}::float8'""",
        )


@dataclass
class Place:
    options: dict
    """For `open_host`."""
    clock: Clock

    @classmethod
    def in_folder(cls, folder):
        return cls({"data_dir": folder}, Clock())

    @classmethod
    def in_database(cls, url):
        place = cls({"database_url": url}, Clock())
        with place.store() as store:
            store.workspaces()
        place.clock = DatabaseClock(url)
        return place

    @property
    def flags(self):
        [(name, value)] = self.options.items()
        return ["--data" if name == "data_dir" else "--database-url", str(value)]

    def store(self):
        options = {"data_dir": None, "database_url": None} | self.options
        return closing(StoreLocation.of(**options).open(self.clock, StoreSettings()))

    @contextmanager
    def tampering(self, workspace_id="acme"):
        with (
            self.store() as store,
            closing(store.writer(workspace_id)) as writer,
            writer.writing() as tx,
        ):
            yield tx

    def workspaces(self):
        with self.store() as store:
            return store.workspaces()

    def everything(self):
        """Every byte of the folder, or every row of the database."""
        if "data_dir" in self.options:
            return bytes_in(self.options["data_dir"])
        url = self.options["database_url"]
        tables = postgres.sql(url, "SELECT tablename FROM pg_tables WHERE schemaname = 'memhost'")
        return repr([postgres.sql(url, f"TABLE memhost.{name}") for (name,) in tables]).encode()


def place_for(kind, request):
    if kind == "sqlite":
        return Place.in_folder(request.getfixturevalue("data"))
    return request.getfixturevalue("postgres_place")
