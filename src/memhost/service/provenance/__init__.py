"""Shows where a record came from, and reverts or removes it: why, undo and erase."""
