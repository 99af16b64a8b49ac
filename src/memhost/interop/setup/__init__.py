"""Connects a repository and its coding agents to a memory."""
