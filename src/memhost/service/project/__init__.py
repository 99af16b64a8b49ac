"""Serves tickets, objectives, workflows and the workspace's metadata."""
