"""Serves recall: context, suggestions, the timeline, the index and stats."""
