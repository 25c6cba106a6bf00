"""Filters change what a level's agent sees, earns and emits. Transitions stay raw."""
