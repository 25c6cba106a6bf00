"""Rollout workers, the transports that reach them, and the launchers that start them."""
