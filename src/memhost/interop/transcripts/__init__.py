"""Reads agents' transcripts, and ingests them as turns."""
