"""What a workspace knows of its Workers, and the messages between them."""
