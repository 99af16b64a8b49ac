"""`memory.erase`: the one operation that removes text from history."""
