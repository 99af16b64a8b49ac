"""Numbered migrations. A store's version is the number of scripts that it has been through."""

from functools import cache
from importlib.resources import files

from memhost.types.diagnostics import Code, MemhostError


class NewerVersionError(MemhostError):
    """Nothing is wrong with it that an upgrade would not mend."""


@cache
def scripts(package: str, folder: str) -> list[str]:
    found = sorted(files(package).joinpath(folder).iterdir(), key=lambda script: script.name)
    return [script.read_text("utf-8") for script in found]


def refuse_newer(version: int, latest: int, what: str = "the store") -> None:
    if version > latest:
        message = f"{what} was written by a newer memhost and was left as it is; upgrade"
        raise NewerVersionError(Code.STORE_UNREADABLE, message)
