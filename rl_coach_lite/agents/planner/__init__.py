"""The planner: a level that searches a graph of visited places, and hands down waypoints."""
