"""Loads the configuration, and derives the host's store, redactor and needed extras from it."""

import os
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import platformdirs
from pydantic import ValidationError

from memhost.host.routing import Endpoint, expanded
from memhost.redaction.redactor import Redactor
from memhost.store.protocol import Clock
from memhost.store.sqlite.store import SqliteStore
from memhost.types.diagnostics import Code, MemhostError, explain
from memhost.types.settings import Config, StoreSettings
from memhost.workspace.reindexing import ReindexingStore

StrPath = str | os.PathLike[str]
ConfigSource = Config | Mapping[str, Any] | StrPath | None

_OWN_ENDPOINTS = ("MEMHOST_URL", "MEMHOST_TOKEN", "MEMHOST_DATABASE_URL")


def load_config(source: ConfigSource = None) -> Config:
    """Load a TOML file or a mapping; by default, the file that `MEMHOST_CONFIG` names, if any.

    Raises `invalid_configuration`, naming the cause.
    """
    if source is None:
        source = os.environ.get("MEMHOST_CONFIG") or {}
    if isinstance(source, Config):
        return source
    name = "the configuration" if isinstance(source, Mapping) else os.fspath(source)
    try:
        if not isinstance(source, Mapping):
            source = tomllib.loads(expanded(source).read_text("utf-8-sig"))
        return Config.model_validate(source)
    except ValidationError as error:
        cause = explain(error)
    except UnicodeDecodeError:
        cause = "it is not UTF-8 text; save it as UTF-8"
    except tomllib.TOMLDecodeError as error:
        cause = f"it is not valid TOML: {error}"
    except OSError as error:
        cause = str(error.strerror)
    raise MemhostError(Code.INVALID_CONFIGURATION, f"{name}: {cause}")


def data_folder(given: StrPath | None) -> Path:
    chosen = given or os.environ.get("MEMHOST_DATA") or platformdirs.user_data_dir("memhost")
    return expanded(chosen).absolute()


def build_redactor(
    config: Config, data: Path, database_url: str | None, endpoints: Iterable[Endpoint]
) -> Redactor:
    own = [database_url or "", *(os.environ.get(name, "") for name in _OWN_ENDPOINTS)]
    own += [text for endpoint in endpoints for text in (endpoint.url.rstrip("/"), endpoint.token)]
    if config.model and config.model.api_key_env:
        own.append(os.environ.get(config.model.api_key_env, "").strip())
    if len(data.parts) > 3:  # a shorter one, such as /app/data, is also part of relative paths
        own.append(str(data))
    settings = config.redaction
    try:
        return Redactor(
            patterns=settings.patterns,
            literals=[*settings.literals, *own],
            roots=[str(expanded(root)) for root in settings.project_roots],
        )
    except ValueError as error:
        raise MemhostError(Code.INVALID_CONFIGURATION, str(error)) from None


def require_extra(extra: str, feature: str, *modules: str) -> None:
    """Name the missing extra that a feature needs, instead of raising an `ImportError`."""
    if not all(map(find_spec, modules)):
        raise _missing_extra(extra, feature)


def _missing_extra(extra: str, feature: str) -> MemhostError:
    # By path, because installing by name could fetch somebody else's package.
    advice = f"in memhost's clone, pip install '.[{extra}]', or the same with pipx or uv tool"
    message = f"{feature} needs the `{extra}` extra: {advice}"
    return MemhostError(Code.INVALID_CONFIGURATION, message)


@dataclass(frozen=True)
class StoreLocation:
    folder: Path
    database_url: str | None = field(repr=False)
    """If there is one, the folder is not used."""

    @classmethod
    def of(cls, data_dir: StrPath | None, database_url: str | None) -> "StoreLocation":
        """Prefer an argument to the environment, and then a database to a folder."""
        if not database_url and not data_dir:
            database_url = os.environ.get("MEMHOST_DATABASE_URL")
        return cls(data_folder(data_dir), (database_url or "").strip() or None)

    def open(self, clock: Clock, settings: StoreSettings) -> ReindexingStore:
        """Return the store, which connects on first use."""
        if not self.database_url:
            return ReindexingStore(SqliteStore(self.folder, clock, settings))
        try:
            from memhost.store.postgres.store import PostgresStore
        except ImportError:
            raise _missing_extra("postgres", "PostgreSQL") from None
        return ReindexingStore(PostgresStore(self.database_url, settings))


def with_paused_pipeline(config: Config) -> Config:
    pipeline = config.pipeline.model_copy(update={"paused": True})
    return config.model_copy(update={"pipeline": pipeline})
