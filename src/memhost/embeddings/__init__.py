"""Semantic search with vectors. It needs the `embeddings` extra, and is imported only if used."""
