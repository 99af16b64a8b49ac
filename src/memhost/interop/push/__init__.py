"""Sends a workspace to a team's, as the work of whoever holds the token there."""
