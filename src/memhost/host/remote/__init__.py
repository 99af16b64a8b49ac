"""Reaching workspaces through a gateway."""
