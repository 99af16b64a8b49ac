"""Implements `memory.erase`, the only operation that removes text from history."""
