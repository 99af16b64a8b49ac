"""The memory that people already have: folders of notes, `.yoi` projects and `.loki` stores."""
