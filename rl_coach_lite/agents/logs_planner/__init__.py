"""A planner from logs: a space of steps, a graph of logged hops, and a driver."""
