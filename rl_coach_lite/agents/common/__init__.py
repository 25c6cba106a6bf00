"""What the algorithms share: base configs, base learners, losses and optimizers."""
