"""Serves one port from several processes: a parent that accepts, and children that answer."""
