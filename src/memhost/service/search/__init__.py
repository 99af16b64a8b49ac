"""Finds and ranks records and turns."""
