"""The graph manager: the loop of rounds that trains every level."""
