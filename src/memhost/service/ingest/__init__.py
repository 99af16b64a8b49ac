"""Admits, stores and reads observations."""
