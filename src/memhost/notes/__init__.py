"""Pure functions over Markdown records: front matter, facts, relations, slugs."""
