"""The fault harness. docs/internals/faults.md explains it, and `python -m tests.chaos` runs it."""
