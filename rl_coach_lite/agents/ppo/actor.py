"""The name under which the ONNX export knows the actor of PPO."""

from rl_coach_lite.agents.common.stochastic_actor import StochasticActor

PPOActor = StochasticActor
