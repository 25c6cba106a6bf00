"""HIQL (Park et al. 2023): two levels that learn from logs, with one value function."""
