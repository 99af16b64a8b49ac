"""Commands for tickets and the other project records."""
