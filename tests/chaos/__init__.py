"""The fault harness. docs/faults.md says what it does, and `python -m tests.chaos` runs it."""
