from typing import Annotated

import numpy as np
from pydantic import Field

from rl_coach_lite.agents.common.config import Agent
from rl_coach_lite.agents.planner.actor import PlannerActor
from rl_coach_lite.agents.planner.learner import PlannerLearner
from rl_coach_lite.core.actions import ActionShape
from rl_coach_lite.core.config import Share
from rl_coach_lite.core.protocols import Actor, Learner, Task


class Planner(Agent):
    """Hands down waypoints along a graph of the places that the level below has been to."""

    in_goal_space = True

    explore: Share = 0.5
    """The share of training attempts that go to a seldom visited landmark and roam from there."""
    max_landmarks: Annotated[int, Field(ge=2, le=10_000)] = 1000
    """Beyond this many, the landmarks are thinned out to a wider spacing."""

    def misfit(self, actions: ActionShape) -> str | None:
        return "subgoals that can lie anywhere, not a GoalTable" if actions.choices else None

    def actor(self, task: Task) -> Actor:
        return PlannerActor(task.actions.continuous, self.explore)

    def learner(self, task: Task, rng: np.random.Generator) -> Learner:
        return PlannerLearner(task, self.max_landmarks)
