"""Replay memories, and returns as pure functions."""
