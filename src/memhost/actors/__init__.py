"""A mailbox and a supervisor, with no knowledge of the rest of memhost."""
