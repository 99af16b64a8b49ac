"""Values, diagnostics, grants and the operation table. No I/O."""
