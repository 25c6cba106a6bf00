"""The built-in algorithms, a folder for each. They are written on `rl_coach_lite.extending`."""
