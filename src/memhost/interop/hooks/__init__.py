"""Hooks for coding agents. Each module loads only what it needs, since an agent waits for it."""
