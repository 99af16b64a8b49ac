"""Agent transcripts, read into turns."""
