"""The planner's settings."""

from typing import Annotated

import numpy as np
from pydantic import Field

from rl_coach_lite.agents.planner.actor import PlannerActor
from rl_coach_lite.agents.planner.coordinates import ToleranceCoordinates
from rl_coach_lite.agents.planner.learner import PlannerLearner
from rl_coach_lite.extending import (
    ActionShape,
    Actor,
    Agent,
    Coordinates,
    GoalSpace,
    InputError,
    Learner,
    Share,
    Task,
)


class Planner(Agent):
    """Hands down waypoints along a graph of the places that the level below has been to."""

    explore: Share = 0.5
    """The share of its training episodes that go to a seldom visited landmark and roam from it."""
    max_landmarks: Annotated[int, Field(ge=2, le=10_000)] = 1000
    """Beyond this many, the landmarks are thinned out to a wider spacing."""

    def misfit(self, actions: ActionShape) -> str | None:
        """See `Agent.misfit`."""
        if actions.choices:
            return "subgoals that can lie anywhere, not a GoalTable"
        return None

    def coordinates(self, goals: GoalSpace | None) -> Coordinates:
        """The planner sees and names points of the goal space. See `Agent.coordinates`."""
        name = type(self).__name__
        if goals is None:
            raise InputError(
                f"{name} needs goals with the same `achieved` as the directives of its level and "
                "of the level below."
            )
        if goals.angles:
            raise InputError(
                f"{name} cannot plan over angles that wrap around. Let `achieved` give their sine "
                "and cosine instead."
            )
        return ToleranceCoordinates(goals)

    def actor(self, task: Task) -> Actor:
        """See `Agent.actor`."""
        return PlannerActor(task.actions.continuous, self.explore)

    def learner(self, task: Task, rng: np.random.Generator) -> Learner:
        """See `Agent.learner`."""
        return PlannerLearner(task, self.max_landmarks)
