"""Pure functions over text: truncation, search terms, token counts and context packing."""
