"""Categorical DQN, and Rainbow."""
