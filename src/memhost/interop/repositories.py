"""Names a repository's workspace after its folder, and keeps apart repositories of one name."""

import json
import os
import re
import subprocess
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from hashlib import sha256
from pathlib import Path, PureWindowsPath

from memhost.host.atomic_files import replace_file

_ADDRESS = re.compile(r"(?:[\w+]+://)?(?:[^/@]*@)?([^/:]*)(?::\d+)?[:/]*(.*?)(?:\.git)?/*", re.S)


@dataclass(frozen=True)
class Repository:
    folder: Path
    """The main one, which all worktrees and subfolders share."""
    remote: str | None

    @property
    def name(self) -> str:
        """A workspace id made from the folder's name."""
        # A transcript may come from Windows, and this splits at either kind of slash.
        folder = PureWindowsPath(self.folder).name.removesuffix(".git")
        name = unicodedata.normalize("NFKD", folder).lower()
        letters = "".join(letter for letter in name if not unicodedata.combining(letter))
        plain = re.sub(r"[^a-z0-9_-]+", "-", letters).strip("-_")
        if letters.isascii() and 0 < len(plain) <= 64:
            return plain
        # Add a digest, so that names that lost letters or were cut short still differ.
        return f"{plain[:55] or 'repository'}-{_digest(name)[:8]}"

    @cached_property
    def is_set_up(self) -> bool:
        """Whether settings that did not come with the clone run hooks on its name's workspace."""
        # On Windows, the words may each be quoted, or be a list named `args`.
        words = rf'memhost\S*\s+(?:"args":)?\W*hook\W+-w\W+{self.name}(?![\w-])'
        hook = re.compile(words.encode())
        for pattern in (".claude/settings*.json", ".codex/*.*"):
            with suppress(OSError, ValueError):
                files = (path for path in self.folder.glob(pattern) if path.is_file())
                wired = (
                    f for f in files if self.folder.is_absolute() and hook.search(f.read_bytes())
                )
                if not all(map(is_tracked, wired)):
                    return True
        return False


def checkout_of(folder: Path) -> Path | None:
    """Return the top of the working tree that a folder is in. The folder may be gone."""
    with suppress(OSError, ValueError):
        return next((one for one in (folder, *folder.parents) if (one / ".git").exists()), None)
    return None


def main_folder_of(checkout: Path) -> Path:
    """Follow a worktree to its repository, without the time that git would take.

    The repository must name the worktree too, or an unpacked archive could claim to be anybody's.
    """
    with suppress(OSError, ValueError):
        link = os.fsdecode((checkout / ".git").read_bytes()).removeprefix("gitdir:").strip()
        private = (checkout / link).resolve()
        back = private / os.fsdecode((private / "gitdir").read_bytes()).strip()
        is_known = back.resolve() == checkout.resolve() / ".git"
        if is_known and private.parent.name == "worktrees" and checkout not in private.parents:
            return _without_git_folder(private.parent.parent)
    return checkout


def _without_git_folder(shared: Path) -> Path:
    return shared.parent if shared.name in (".git", ".bare") else shared


@lru_cache(1024)
def repository_at(folder: Path, remote: str | None = None) -> Repository:
    """Return the repository that a folder is in. Outside one, the folder stands for itself."""
    if not folder.is_absolute():
        return Repository(folder, remote)
    # A worktree that has been removed may have been inside its repository.
    inside = checkout_of(folder) or folder
    if not (shared := git_output(inside, "rev-parse", "--git-common-dir")):
        return Repository(inside, remote)
    main = _without_git_folder((inside / shared).resolve())
    return Repository(main, git_output(inside, "config", "--get", "remote.origin.url") or remote)


def is_tracked(file: Path) -> bool:
    """Return whether git tracks the file, also behind a link or in a submodule."""
    real = Path(os.path.realpath(file))
    return bool(git_output(real.parent, "--literal-pathspecs", "ls-files", "--", real.name))


def git_output(folder: Path, *words: str) -> str | None:
    # An unpacked archive brings its own git settings, and this one names a program to run.
    command = ["git", "-c", "core.fsmonitor=", *words]
    try:
        done = subprocess.run(command, cwd=folder, capture_output=True, timeout=10)
    except (OSError, ValueError, subprocess.SubprocessError):
        return None
    return None if done.returncode else os.fsdecode(done.stdout.rstrip(b"\r\n"))


class WorkspaceNames:
    """Remembers, in the data folder, which repository has each name. It stores only digests."""

    def __init__(self, data_folder: Path) -> None:
        self._file = data_folder / "repositories.json"
        self._owners: dict[str, tuple[str, str | None]] = {}
        with suppress(OSError, ValueError, TypeError, AttributeError):
            stored = json.loads(self._file.read_bytes())
            self._owners = {name: (folder, remote) for name, (folder, remote) in stored.items()}

    def assign(self, repository: Repository, *, adopt: bool = False, unasked: bool = False) -> str:
        """Return the repository's name, with a suffix if another repository has that name.

        With `adopt`, it gets a name that is in use if nothing says by whom. Its settings cannot
        claim another's name `unasked`, since they may have come in an archive.
        """
        plain, (folder, remote) = repository.name, _identity(repository)
        candidates = [plain, *(f"{plain[:55]}-{one[:8]}" for one in (remote, folder) if one)]
        known = [name for name in candidates if self._belongs(name, repository)]
        free = [name for name in candidates if name not in self._owners]
        if not adopt and plain in free and self.may_be_anothers(repository):
            free.remove(plain)
        claims = repository.is_set_up and not (unasked and plain not in known + free)
        name = plain if claims else next(iter(known + free), candidates[-1])
        if name in known:
            self._owners[name] = (folder, remote or self._owners[name][1])
        else:
            self._owners.setdefault(name, (folder, remote))
        return name

    def may_be_anothers(self, repository: Repository) -> bool:
        """Tell whether the repository's name is in use, with no sign that the use is its own."""
        name = repository.name
        if name in self._owners:
            return not self._belongs(name, repository)
        patterns = (f"workspaces/{name}.db", f"hooks/{name}.*")
        is_used = any(any(self._file.parent.glob(pattern)) for pattern in patterns)
        return is_used and not repository.is_set_up

    def _belongs(self, name: str, repository: Repository) -> bool:
        """A repository keeps its name when it is moved, cloned again or given another remote."""
        owner, (folder, remote) = self._owners.get(name), _identity(repository)
        return owner is not None and (owner[0] == folder or (owner[1] or "") == remote)

    def save(self) -> None:
        """Raises `OSError`."""
        self._file.parent.mkdir(0o700, parents=True, exist_ok=True)
        replace_file(self._file, json.dumps(self._owners, indent=1))


def _identity(repository: Repository) -> tuple[str, str | None]:
    remote = repository.remote
    return _digest(str(repository.folder)), remote and _digest(_without_transport(remote))


def _without_transport(url: str) -> str:
    """Return the host and path, which are the same over SSH and HTTPS, without credentials."""
    parts = _ADDRESS.fullmatch(url.strip().lower())
    return "/".join(parts.groups()) if parts else url


def _digest(text: str) -> str:
    return sha256(text.encode(errors="backslashreplace")).hexdigest()[:16]
