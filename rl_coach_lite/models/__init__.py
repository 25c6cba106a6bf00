"""Model environments: copies of the real one, bent copies, and learned ones."""
