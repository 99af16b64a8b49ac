"""The command line. Importing a module of `commands` adds its commands to `main`."""

from importlib import import_module
from pkgutil import iter_modules

from memhost.cli import commands
from memhost.cli.root import main

for _module in iter_modules(commands.__path__):
    import_module(f"{commands.__name__}.{_module.name}")

__all__ = ["main"]
