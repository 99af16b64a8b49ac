"""Load numbered migrations. A store's version is the number of scripts applied to it."""

from functools import cache
from importlib.resources import files

from memhost.types.diagnostics import Code, MemhostError


class NewerVersionError(MemhostError):
    """The data was written by a newer memhost. It is intact, and needs an upgrade to open."""


@cache
def scripts(package: str, folder: str) -> list[str]:
    found = sorted(files(package).joinpath(folder).iterdir(), key=lambda script: script.name)
    return [script.read_text("utf-8") for script in found]


def refuse_newer(version: int, latest: int, what: str = "the store") -> None:
    if version > latest:
        message = f"{what} was written by a newer memhost and was left as it is; upgrade"
        raise NewerVersionError(Code.STORE_UNREADABLE, message)
