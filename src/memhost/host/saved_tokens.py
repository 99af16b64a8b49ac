"""Keeps the tokens that `memhost join` got, in a folder for each gateway's URL."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryFile
from urllib.parse import urlsplit

from memhost.host.atomic_files import replace_file
from memhost.types.diagnostics import Code, MemhostError


class SavedTokens:
    """One gateway's tokens, and the authority that signed its certificate."""

    def __init__(self, data_folder: Path, url: str) -> None:
        name = sha256(_canonical(url).encode(errors="replace")).hexdigest()[:32]
        self._folder = data_folder / "gateways" / name
        self.path = self._folder / "tokens.json"
        self._authority = self._folder / "ca.pem"

    def by_workspace(self) -> dict[str, str]:
        """Return the secrets by workspace id or pattern. If there are any, `*` has the latest."""
        with self._file_errors():
            try:
                saved = json.loads(self.path.read_bytes())
            except (FileNotFoundError, NotADirectoryError):
                return {}
            except (ValueError, RecursionError):
                saved = None
        is_table = isinstance(saved, dict) and "*" in saved and "" not in saved
        if not (is_table and all(isinstance(secret, str) for secret in saved.values())):
            message = f"{self.path} is damaged; delete it, and ask for a new invitation"
            raise MemhostError(Code.INVALID_CONFIGURATION, message)
        return dict(saved)

    def ca_file(self) -> str | None:
        try:
            return str(self._authority) if self._authority.is_file() else None
        except OSError:  # a caller that brings its own token needs no data folder
            return None

    def require_writable(self) -> None:
        """Fail now if `save` would, since an invitation cannot be used again."""
        self.by_workspace()
        with self._file_errors():
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            TemporaryFile(dir=self._folder).close()

    def save(self, secret: str, workspaces: tuple[str, ...], authority: str | None) -> None:
        """Add a token. Those for the gateway's other workspaces stay."""
        tokens = self.by_workspace() | dict.fromkeys((*workspaces, "*"), secret)
        with self._file_errors():
            replace_file(self.path, json.dumps(tokens, indent=2), mode=0o600, sync=True)
            if authority:
                replace_file(self._authority, authority, mode=0o600, sync=True)

    @contextmanager
    def _file_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            message = f"{self.path} cannot be used: {error.strerror}"
            raise MemhostError(Code.INVALID_CONFIGURATION, message) from None


def is_same_gateway(one: str, other: str) -> bool:
    try:
        return _canonical(one) == _canonical(other)
    except ValueError:
        return False


def _canonical(url: str) -> str:
    """Ignore only what cannot change where a request goes."""
    parts = urlsplit(url.strip())
    port = parts.port or {"http": 80, "https": 443}.get(parts.scheme)
    return f"{parts.scheme}://[{parts.hostname}]:{port}{parts.path.rstrip('/')}"
