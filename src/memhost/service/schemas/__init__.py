"""Enforces and reports on schemas, and walks the graph of relations."""
