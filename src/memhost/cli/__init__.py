"""The command line. Importing a module of `commands` adds its commands to `main`."""

from memhost.cli.commands import (  # noqa: F401
    bench,
    explain,
    hooks,
    import_export,
    ingest,
    pipeline,
    project,
    provenance,
    recall,
    records,
    schemas,
    serve,
    store,
)
from memhost.cli.root import main

__all__ = ["main"]
