"""Finding and ranking records and turns in one workspace."""
