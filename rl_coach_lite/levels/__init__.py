"""Level managers, what decides in them, and a trained stack of them as a policy."""
