"""N-step Q-learning, without a replay memory."""
