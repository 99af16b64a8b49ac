"""Pure functions over text: redaction, truncation, search terms, token counts."""
