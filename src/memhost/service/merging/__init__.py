"""Add another store's records and turns to a workspace, as `memhost push` does."""
