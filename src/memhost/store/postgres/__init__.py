"""The shared store: one PostgreSQL database. It needs the `postgres` extra."""
