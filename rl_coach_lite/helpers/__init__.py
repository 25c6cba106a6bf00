"""Helper networks, which learn from a level's transitions beside its agent."""
