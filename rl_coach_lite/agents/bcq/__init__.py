"""Discrete batch-constrained Q-learning."""
