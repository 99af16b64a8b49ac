"""Values, diagnostics, grants and the operation table. No I/O."""

NO_HOOKS = "MEMHOST_NO_HOOKS"
"""If this variable is set, `memhost hook` exits at once. Importing it here loads nothing else."""
