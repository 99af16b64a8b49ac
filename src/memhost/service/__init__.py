"""Implements each operation as a plain synchronous function over a transaction."""
