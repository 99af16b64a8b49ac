"""Shared long-term memory for teams of AI agents."""
