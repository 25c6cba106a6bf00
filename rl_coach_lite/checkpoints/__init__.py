"""Savers, the checkpoint format, and the data stores that hold it."""
