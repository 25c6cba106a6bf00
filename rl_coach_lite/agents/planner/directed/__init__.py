"""The planner's directed graph, over places and situations.

The learner keeps one set of places, and the evidence about each hop between them. The actor unfolds
that into a graph with a node for each place in each situation that matters, and searches it. All
distances are in tolerances of the level below.
"""
