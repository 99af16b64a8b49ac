"""Administers a workspace and its store: status, integrity, retention, backups and tokens."""
