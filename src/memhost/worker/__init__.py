"""What a Worker holds: its context, turn recorder and filesystem authority."""
