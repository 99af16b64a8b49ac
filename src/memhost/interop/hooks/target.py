"""Which memory a hook serves."""

from dataclasses import dataclass, field

from memhost.host.routing import Resolved, resolve_backends
from memhost.host.store_location import StoreLocation
from memhost.types.settings import Config


@dataclass(frozen=True)
class Target:
    """As the command's options give it. The environment fills in the rest."""

    workspace: str
    data: str | None
    config: str | None
    database_url: str | None = field(repr=False)
    url: str | None
    token: str | None = field(repr=False)

    @property
    def store(self) -> StoreLocation:
        return StoreLocation.of(self.data, self.database_url)

    @property
    def names_a_store(self) -> bool:
        return bool(self.data or self.database_url)

    def backends(self, config: Config) -> dict[str, Resolved]:
        return resolve_backends(config, self.url, self.token, has_store=self.names_a_store)
