"""The database side of the pipeline: extraction, staging entries, the lease and the commit."""
