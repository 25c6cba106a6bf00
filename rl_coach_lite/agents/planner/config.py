"""The planner's settings."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field, PositiveInt

from rl_coach_lite.agents.planner.actor import PlannerActor
from rl_coach_lite.agents.planner.coordinates import ToleranceCoordinates
from rl_coach_lite.agents.planner.directed.actor import DirectedActor
from rl_coach_lite.agents.planner.directed.facts import situation_facts
from rl_coach_lite.agents.planner.directed.learner import DirectedLearner
from rl_coach_lite.agents.planner.learner import PlannerLearner
from rl_coach_lite.extending import (
    AbsentMeans,
    ActionShape,
    Actor,
    Agent,
    Coordinates,
    FixedOnResume,
    GoalSpace,
    InputError,
    Learner,
    Share,
    Task,
)

SHAPES_GRAPH = FixedOnResume("it shapes the stored graph")


class Planner(Agent):
    """Hands down waypoints along a graph of the places that the level below has been to."""

    situation: Annotated[str | tuple[str, ...], SHAPES_GRAPH] = ()
    """The observation keys or slices with the discrete entries that decide what is possible, such
    as keys held, doors open and switches set."""
    explore: Share = 0.5
    """The share of its training episodes that go to a seldom visited landmark and roam from it."""
    max_landmarks: Annotated[int, Field(ge=2, le=10_000)] = 1000
    """Beyond this many, the landmarks are thinned out to a wider spacing."""
    max_situations: PositiveInt = 64
    """The most situations that it plans over. It keeps those that it has seen last."""
    graph: Annotated[Literal["directed", "undirected"], AbsentMeans("undirected"), SHAPES_GRAPH] = (
        "directed"
    )
    """An "undirected" graph takes every hop to work both ways, and knows neither situations nor
    thin walls."""

    def model_post_init(self, context: object) -> None:
        """Refuses a situation that the graph would ignore."""
        super().model_post_init(context)
        if self.situation and self.graph == "undirected":
            raise ValueError('a situation needs graph="directed"')

    def entries_beside_coordinates(self) -> tuple[str, ...]:
        """The situation. See `Agent.entries_beside_coordinates`."""
        return (self.situation,) if isinstance(self.situation, str) else self.situation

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
        if self.graph == "undirected":
            return PlannerActor(task.actions.continuous, self.explore)
        facts = situation_facts(task, self.entries_beside_coordinates())
        return DirectedActor(task.actions.continuous, facts, self.explore, self.max_situations)

    def learner(self, task: Task, rng: np.random.Generator) -> Learner:
        """See `Agent.learner`."""
        if self.graph == "undirected":
            return PlannerLearner(task, self.max_landmarks)
        facts = situation_facts(task, self.entries_beside_coordinates())
        return DirectedLearner(task, facts, self.max_landmarks)
