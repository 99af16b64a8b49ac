"""Transactions, migrations and search, on SQLite and on PostgreSQL."""
