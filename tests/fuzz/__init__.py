"""Fuzzers for the parsers and the gateway. `make fuzz` runs them."""
