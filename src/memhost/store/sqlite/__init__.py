"""The embedded store: a folder of SQLite files."""
