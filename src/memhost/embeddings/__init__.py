"""Vectors for search: the `embeddings` extra. Only a host that uses them imports it."""
