"""Reads and changes records."""
