"""Connections, transactions, migrations and the search index."""
