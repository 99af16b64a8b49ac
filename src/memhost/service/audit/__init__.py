"""The audit log, and the views that are read from it."""
