"""AntKeyMaze_Planner's walker with RND and no planner: it seeks the task's goal itself."""

from rl_coach_lite.presets.AntKeyMaze_Planner import preset as planned
from rl_coach_lite.presets.AntMaze_Planner import upright

from rl_coach_lite import (
    RND,
    FourierFeatures,
    Hindsight,
    Level,
    NormalizeObservation,
    Steps,
    TaskGoal,
)

novelty = RND(
    weight=0.1,
    observes=("achieved_goal", "situation"),
    filters=(NormalizeObservation(clip=5), FourierFeatures()),
    learning_rate=1e-3,
    updates=4,
    update_every=Steps(256),
)
walker = Level(
    agent=planned.levels["walker"].agent.replace(discount=0.99),
    directive=TaskGoal(shown_as="both", bonus=upright),
    transforms=(Hindsight(goals=3, within=200),),
    filters=(NormalizeObservation(),),
    helpers=(novelty,),
)
preset = planned.replace(levels={"walker": walker})
