"""Keeps a marked block of a Markdown file in step with the team's records, both ways."""
