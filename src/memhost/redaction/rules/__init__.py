"""The built-in rules, a file for each kind of find. `memhost.text.redact` runs them."""
