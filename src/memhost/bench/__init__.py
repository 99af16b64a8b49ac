"""The benchmarks of `memhost bench`, one to a module, and the load that they share."""
