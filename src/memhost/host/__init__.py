"""Owns the workspace actors, the Workers, the configuration and the grants."""
