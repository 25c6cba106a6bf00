"""A run: its folder, where it starts, what a resume may change, its limits, and when it saves."""
