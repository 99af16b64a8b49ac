"""The actor that orders and batches one workspace's writes, and runs its pipeline."""
