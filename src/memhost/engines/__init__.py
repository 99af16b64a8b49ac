"""Engines that turn observations into candidates, and candidates into records."""
