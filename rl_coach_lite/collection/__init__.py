"""Collecting experience: slots, the in-process runner, and rollouts on request."""
