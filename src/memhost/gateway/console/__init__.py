"""The browser console: static files over the same operations and tokens as any other client."""
