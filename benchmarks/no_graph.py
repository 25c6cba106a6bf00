"""PointMaze_Planner without its graph: the same driver is aimed straight at the goal."""

from rl_coach_lite.presets.PointMaze_Planner import preset as planned

from rl_coach_lite import Scripted

straight = planned.levels["planner"].replace(agent=Scripted(function=lambda seen, goal: goal))
preset = planned.replace(levels={**planned.levels, "planner": straight})
