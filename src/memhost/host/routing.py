"""Maps workspace ids to backends. Only the host sees a backend's URL and token."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, TypeVar
from urllib.parse import urlsplit

from memhost.types.diagnostics import Code, MemhostError
from memhost.types.settings import Config, WorkspaceBackendRef

Choice = TypeVar("Choice")


@dataclass(frozen=True)
class Endpoint:
    url: str = field(repr=False)
    token: str = field(repr=False)
    ca_file: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        try:
            parts = urlsplit(self.url)
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if not usable or not self.url.isprintable() or parts.username or parts.query:
            raise _unusable("a gateway's URL looks like http://HOST:PORT or https://HOST")
        if not (self.token.isascii() and self.token.isprintable() and self.token):
            raise _unusable("a gateway needs a token: pass one, or set MEMHOST_TOKEN")


Resolved = Endpoint | Literal["local", "none"]


def resolve_backends(
    config: Config, url: str | None, token: str | None, *, has_store: bool
) -> dict[str, Resolved]:
    """Return backends by workspace id or pattern. The result always has an entry for `*`."""
    backends = {pattern: _resolve(ref) for pattern, ref in config.workspaces.items()}
    if not url and "*" not in backends and not has_store:
        url = os.environ.get("MEMHOST_URL")
    if url:
        secret = token or os.environ.get("MEMHOST_TOKEN", "")
        backends["*"] = Endpoint(url.strip(), secret.strip(), config.remote.ca_file or None)
    backends.setdefault("*", "local")
    return backends


def expanded(path: str | os.PathLike[str]) -> Path:
    try:
        return Path(path).expanduser()
    except RuntimeError:
        raise _unusable("a path starts with ~, but names no user's home folder") from None


def choose(by_pattern: Mapping[str, Choice], workspace_id: str) -> Choice:
    """Return the workspace's own entry, or else that of its longest prefix."""
    prefixes = (f"{workspace_id[:end]}*" for end in range(len(workspace_id), -1, -1))
    return by_pattern[next(name for name in (workspace_id, *prefixes) if name in by_pattern)]


def _resolve(ref: WorkspaceBackendRef) -> Resolved:
    if ref.kind != "rest":
        return ref.kind
    if ref.token_file:
        try:
            token = expanded(ref.token_file).read_text("utf-8-sig")
        except (OSError, UnicodeError):
            raise _unusable("a `token_file` cannot be read as UTF-8 text") from None
    elif not (token := os.environ.get(ref.token_env, "")):
        raise _unusable(
            "the variable that a `token_env` names (MEMHOST_TOKEN by default) is not set"
        )
    return Endpoint(ref.url or "", token.strip(), ref.ca_file)


def _unusable(cause: str) -> MemhostError:
    return MemhostError(Code.INVALID_CONFIGURATION, cause)
