"""Plain policy gradients: advantage actor-critic, and REINFORCE."""
