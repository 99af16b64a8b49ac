"""Import and export formats: folders of notes, `.yoi` projects and `.loki` stores."""
