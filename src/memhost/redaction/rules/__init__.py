"""The built-in rules, grouped by where a secret appears. `redaction.redactor` runs them."""
