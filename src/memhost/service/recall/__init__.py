"""What agents call to remember: context, suggestions, the timeline, the index and stats."""
