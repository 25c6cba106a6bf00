"""A folder per algorithm: its config, its NumPy actor and its TensorFlow learner."""
