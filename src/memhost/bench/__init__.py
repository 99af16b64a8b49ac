"""Load generation and reports for `memhost bench`."""
