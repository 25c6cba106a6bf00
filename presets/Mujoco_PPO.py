"""PPO with an adaptive KL penalty in place of the clip."""

from rl_coach_lite.presets.Mujoco_A3C import preset as actor_critic
from rl_coach_lite.presets.Mujoco_ClippedPPO import preset as clipped

from rl_coach_lite import PenalizedPPO

settings = {name: value for name, value in clipped.agent if name != "clip"}

preset = clipped.replace(
    env=clipped.env.replace(source=actor_critic.env.source),
    agent=PenalizedPPO(**settings),
    evaluate_every=actor_critic.evaluate_every,
    mark=actor_critic.mark,
)
