"""Skills that are found without a reward."""
