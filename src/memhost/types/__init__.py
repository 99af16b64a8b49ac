"""Values, diagnostics, grants and the operation table. No I/O."""

NO_HOOKS = "MEMHOST_NO_HOOKS"
"""The variable at which `memhost hook` exits at once. It is here, where it loads nothing else."""
