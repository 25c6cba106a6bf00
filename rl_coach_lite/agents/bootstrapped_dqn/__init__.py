"""Bootstrapped DQN."""
