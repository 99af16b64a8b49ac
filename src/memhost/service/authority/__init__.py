"""Who may put a record in force, and who may read it."""
