"""Making, adapting and batching any environment."""
