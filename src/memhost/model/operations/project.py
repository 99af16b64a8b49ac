"""Tickets and the other project records."""
