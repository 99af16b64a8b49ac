"""The command line."""

from importlib import import_module

from memhost.cli.commands.common import main

for _group in (
    "memory",
    "recalling",
    "schemas",
    "project",
    "transfer",
    "upkeep",
    "hooks",
    "serving",
    "bench",
):
    import_module(f"memhost.cli.commands.{_group}")  # which adds its commands to `main`

__all__ = ["main"]
