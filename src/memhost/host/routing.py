"""Maps workspace ids to backends. Only the host sees a backend's URL and token."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, TypeVar
from urllib.parse import urlsplit

from memhost.host.saved_tokens import SavedTokens, is_same_gateway
from memhost.types.diagnostics import Code, MemhostError
from memhost.types.settings import Config, WorkspaceBackendRef

Choice = TypeVar("Choice")


@dataclass(frozen=True)
class Endpoint:
    url: str = field(repr=False)
    token: str = field(repr=False)
    ca_file: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        check_url(self.url)
        if not (self.token.isascii() and self.token.isprintable() and self.token):
            raise _unusable(
                "a gateway needs a token: pass one, set MEMHOST_TOKEN, or run `memhost join`"
            )


def check_url(url: str) -> str:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or not url.isprintable() or parts.username or parts.query:
        raise _unusable("a gateway's URL looks like http://HOST:PORT or https://HOST")
    return url


Resolved = Endpoint | Literal["local", "none"]


def resolve_backends(
    config: Config, url: str | None, token: str | None, data_folder: Path, *, has_store: bool
) -> dict[str, Resolved]:
    """Return backends by workspace id or pattern. The result always has an entry for `*`."""
    refs = dict(config.workspaces)
    if not url and "*" not in refs and not has_store:
        url = os.environ.get("MEMHOST_URL")
    if url:
        refs["*"] = WorkspaceBackendRef(url=url.strip(), ca_file=config.remote.ca_file or None)
    backends: dict[str, Resolved] = {"*": "local"}
    patterns = {"*": "*"} | {pattern: pattern for pattern in refs}
    for pattern, ref in refs.items():
        if ref.kind != "rest":
            backends[pattern] = ref.kind
            continue
        saved = SavedTokens(data_folder, check_url(ref.url or ""))
        is_given = bool(url) and pattern == "*"
        secret = token if is_given and token else _named_token(ref, saved)
        # A variable or file of the user's own choice is never passed over for a saved token.
        may_use_saved = not (secret or ref.token_file) and ref.token_env == "MEMHOST_TOKEN"
        secrets = (may_use_saved and saved.by_workspace()) or {"*": secret}
        if not (secrets["*"] or is_given or ref.token_file):
            raise _unusable(
                "the variable that a `token_env` names (MEMHOST_TOKEN by default) is not set"
            )
        # Each invitation gave a token for its own workspaces.
        for name in (pattern, *(one for one in secrets if choose(patterns, one) == pattern)):
            ca_file = ref.ca_file or saved.ca_file()
            backends[name] = Endpoint(ref.url or "", choose(secrets, name).strip(), ca_file)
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


def _named_token(ref: WorkspaceBackendRef, saved: SavedTokens) -> str:
    if not ref.token_file:
        # MEMHOST_TOKEN belongs to MEMHOST_URL, so another gateway that was joined must not get it.
        paired = os.environ.get("MEMHOST_URL") if ref.token_env == "MEMHOST_TOKEN" else None
        if paired and not is_same_gateway(paired, ref.url or "") and os.path.isfile(saved.path):  # noqa: PTH113
            return ""
        return os.environ.get(ref.token_env, "")
    try:
        return expanded(ref.token_file).read_text("utf-8-sig")
    except (OSError, UnicodeError):
        raise _unusable("a `token_file` cannot be read as UTF-8 text") from None


def _unusable(cause: str) -> MemhostError:
    return MemhostError(Code.INVALID_CONFIGURATION, cause)
