"""Transforms that relabel a level's transitions: hindsight, subgoal tests, the correction."""
