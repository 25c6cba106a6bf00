"""The learner that makes the map of places and situations."""

import dataclasses

import numpy as np

from rl_coach_lite.agents.planner.directed import follower
from rl_coach_lite.agents.planner.directed.facts import Facts
from rl_coach_lite.agents.planner.directed.mapping import PlaceMap, Trail
from rl_coach_lite.extending import End, InputError, Saver, State, Task, Transitions, Weights


class DirectedLearner:
    """Changes the map as transitions come in. It takes no gradient steps. See `Learner`."""

    updates = 0

    def __init__(self, task: Task, facts: Facts, max_places: int) -> None:
        self._task = task
        self._facts = facts
        self._dimensions = task.actions.continuous
        self._map = PlaceMap(self._dimensions, facts, max_places)
        self._trails: dict[int, Trail] = {}  # by stream
        self._last_points: dict[int, np.ndarray] = {}  # where each stream's last step ended
        self.networks: Saver = self._map

    @property
    def weights(self) -> Weights:
        """The map, as actors get it."""
        return self._map.weights

    def observe_below(self, block: Transitions) -> None:
        """Follows the paths of the level below."""
        starts, facts_before = self._read(block.observation)
        ends, facts_after = self._read(block.next_observation)
        breaks = block.breaks(End.EPISODE)
        is_over = block.end & End.EPISODE != 0
        has_succeeded = block.end & End.SUCCEEDED != 0
        has_crashed = block.end & (End.TERMINATED | End.SUCCEEDED) == End.TERMINATED
        for row, stream in enumerate(block.stream.tolist()):
            if row == 0 or breaks[row - 1]:
                # An inexact resume also leaves a gap, which no hop may bridge.
                last_point = self._last_points.pop(stream, ())
                if not np.array_equal(last_point, starts[row]):
                    self._trails[stream] = Trail(starts[row], starts[row])
                    self._map.see(facts_before[row])
            self._map.add_step(self._trails[stream], ends[row], facts_before[row], facts_after[row])
            if has_succeeded[row]:
                self._map.add_success(self._trails[stream])
            if has_crashed[row]:
                self._map.add_crash(ends[row])
            if breaks[row] and not is_over[row]:
                self._last_points[stream] = ends[row]
        self._map.thin_out(list(self._trails.values()))
        self._map.publish_if_due()

    def observe(self, block: Transitions) -> None:
        """Takes in the actor's reports: hops that were made or missed, and places it explored."""
        _, facts = self._read(block.observation)
        places = self._map.places
        for report, situation in zip(block.extras, facts, strict=True):
            serial, is_made, place = report[: follower.FIRST_FACT].tolist()
            if not np.isnan(serial):
                self._map.hops.add_trial(int(serial), situation, bool(is_made))
            if place < len(places):  # neither NaN, nor a number from before a thinning
                places.tries[int(place)] += report[follower.FIRST_FACT :] > 0

    def update(self, steps: int, periods: int) -> dict[str, float]:
        """Does nothing, since the map is always up to date."""
        return {}

    def state(self) -> State:
        """Where each environment's path has come to. `networks` saves the map."""
        trails = []
        for stream, last_point in sorted(self._last_points.items()):
            trail = dataclasses.asdict(self._trails[stream])
            trails.append({"stream": stream, "last_point": last_point, "trail": trail})
        return {"trails": trails}

    def restore(self, state: State) -> None:
        """Goes back to a result of `state`."""
        self._trails = {saved["stream"]: Trail(**saved["trail"]) for saved in state["trails"]}
        self._last_points = {saved["stream"]: saved["last_point"] for saved in state["trails"]}

    def _read(self, observation: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where the agent is in each observation, and the facts that hold."""
        no_goal = np.zeros((len(observation), self._dimensions), np.float32)
        inputs = self._task.encode(observation, no_goal)[0]
        situations = inputs[:, 2 * self._dimensions :]
        fractions = situations[situations % 1 != 0]
        if len(fractions):
            raise InputError(
                f"The planner's situation must be discrete, but has the value {fractions[0]:g}. "
                "Name only entries with whole numbers, such as keys held and switches set."
            )
        return inputs[:, : self._dimensions].astype(float), self._facts.of(situations)
