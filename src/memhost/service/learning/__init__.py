"""Learns without an engine: from agents' reflections, and users' remarks and refusals."""
