"""Training: the `GraphManager`, its loop of rounds, and a trainer for each level."""
