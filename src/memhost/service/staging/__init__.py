"""Stores the pipeline's state: extraction, staging entries, the lease and the commit."""
