"""The thin HTTP gateway: it authenticates, parses and passes on. No memory logic is here."""
