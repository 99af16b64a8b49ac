"""`WorkspaceClient`, its tools, and the batching and retrying of pushes."""
