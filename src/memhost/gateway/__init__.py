"""The HTTP gateway. It authenticates, parses and forwards requests, and has no memory logic."""
