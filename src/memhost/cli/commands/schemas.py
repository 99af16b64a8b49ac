"""Commands for schemas, and the graph of relations."""
