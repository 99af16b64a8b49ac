"""The workspace, and the store or gateway, that a hook or a command works on."""

from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from memhost.host.configuration import StoreLocation
from memhost.host.routing import Resolved, resolve_backends
from memhost.types.settings import Config

if TYPE_CHECKING:
    from memhost.host.host import Host


@dataclass(frozen=True)
class Target:
    """Holds the command's options. The environment supplies those that are None."""

    workspace: str = "default"
    data: str | None = None
    config: str | None = None
    database_url: str | None = field(default=None, repr=False)
    url: str | None = None
    token: str | None = field(default=None, repr=False)

    @property
    def store(self) -> StoreLocation:
        return StoreLocation.of(self.data, self.database_url)

    @property
    def has_store(self) -> bool:
        return bool(self.data or self.database_url)

    def backends(self, config: Config) -> dict[str, Resolved]:
        return resolve_backends(
            config, self.url, self.token, self.store.folder, has_store=self.has_store
        )

    def open_host(
        self, config: Config, *, short_lived: bool
    ) -> AbstractAsyncContextManager["Host"]:
        from memhost.host.host import open_host  # a hook that only recalls must not load it

        return open_host(
            self.data,
            database_url=self.database_url,
            url=self.url,
            token=self.token,
            config=config,
            brief=short_lived,
        )
