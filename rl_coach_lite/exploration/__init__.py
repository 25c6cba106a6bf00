"""Random choices over batches, which honour action masks."""
