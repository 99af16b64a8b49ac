"""A mailbox and a supervisor. Knows nothing of memory."""
