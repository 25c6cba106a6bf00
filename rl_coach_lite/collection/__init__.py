"""Collecting experience: slots that do jobs, the in-process runner, and requested rollouts."""
