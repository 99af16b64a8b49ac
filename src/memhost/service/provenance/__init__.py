"""Shows where a record came from, and takes it back: why, undo and erase."""
