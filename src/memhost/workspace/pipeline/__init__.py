"""Runs the stages that turn observations into records, beside the mailbox."""
