"""Remove secrets, host paths, endpoints and binary output from text."""
