"""The engine that uses a language model."""
