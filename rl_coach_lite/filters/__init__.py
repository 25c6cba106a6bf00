"""Filters change a level's inputs, rewards or range of actions. Stored transitions stay raw."""
