"""Looks after a workspace and its store: status, checks, repair, backups and tokens."""
