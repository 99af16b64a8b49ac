"""Loads the configuration, and derives the data folder and the redactor from it."""

import os
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import platformdirs
from pydantic import ValidationError

from memhost.host.routing import Endpoint, expanded
from memhost.redaction.redactor import Redactor
from memhost.types.diagnostics import Code, MemhostError, explain
from memhost.types.settings import Config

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
