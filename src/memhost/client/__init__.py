"""The handle on one workspace, and the transport protocol under it."""
