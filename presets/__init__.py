"""The presets that ship with rl_coach_lite, one per file."""
