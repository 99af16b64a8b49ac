"""Schemas, and the graph of relations."""
