"""Shared long-term memory for teams of AI agents.

The names here are the public interface. They load on first use, so that the command line starts
quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from memhost.public import *  # noqa: F403


def __getattr__(name: str) -> Any:
    public = import_module("memhost.public")
    if name == "__all__" or name in public.__all__:
        return getattr(public, name)
    raise AttributeError(f"module 'memhost' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__getattr__("__all__"))
