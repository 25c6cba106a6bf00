"""Quantile regression DQN."""
