"""The map that the learner makes from the paths of the level below."""

import math
from dataclasses import dataclass

import numpy as np

from rl_coach_lite.agents.planner.directed.facts import Facts
from rl_coach_lite.agents.planner.directed.hops import Hops
from rl_coach_lite.agents.planner.directed.places import Places
from rl_coach_lite.agents.planner.directed.relevance import relevant_facts
from rl_coach_lite.agents.planner.graph import THINNING, wrong_graph
from rl_coach_lite.extending import InputError, State, Weights

NOWHERE = -1  # in place of a place
MAX_SEEN = 512  # situations
PUBLISH_EVERY = 400  # steps of the level below. Actors search anew each time.

# In spacings.
STRIDE = 0.15  # the least length of a stride
JUMP = 6.0  # a longer stride was no move of the agent's own
LONGEST_HOP = 2.5  # so far from its last place, a path starts a new one
CLOSEST = 0.5  # but never this near to another


@dataclass
class Trail:
    """Where one environment's path has come to."""

    point: np.ndarray
    """The end of its last stride."""
    last_entry: np.ndarray
    """Where it last was in a place, or else where it began."""
    place: int = NOWHERE
    """The last place that it was in."""
    previous: int = NOWHERE
    """The place before that."""
    is_inside: bool = False
    """Whether it is still in `place`."""


class PlaceMap:
    """Places, the hops between them, and the situations that were seen. It is a saver."""

    def __init__(self, dimensions: int, facts: Facts, max_places: int) -> None:
        self.places = Places(dimensions, len(facts))
        self.hops = Hops(dimensions, len(facts))
        self.spacing = 1.0  # the usual distance between landmarks
        self._facts = facts
        self._max_places = max_places
        self._seen: dict[bytes, None] = {}  # the facts of each situation, the latest last
        self._steps = 0
        self._published_at = 0
        self.publish()

    def add_step(
        self, trail: Trail, point: np.ndarray, before: np.ndarray, after: np.ndarray
    ) -> None:
        """Takes in a step of a path to `point`, with the facts before and after it."""
        self._steps += 1
        length = math.dist(trail.point, point)
        is_event = before.tobytes() != after.tobytes()
        if length > JUMP * self.spacing:
            if is_event:
                self._add_event(trail, trail.point, before, after)
            trail.place = NOWHERE
            trail.previous = NOWHERE
            trail.point = point
            trail.last_entry = point
            return
        if is_event or length >= STRIDE * self.spacing:
            self._add_stride(trail, point, before)
        if is_event:
            self._add_event(trail, point, before, after)

    def add_success(self, trail: Trail) -> None:
        """Takes in that a path has ended in success."""
        if trail.place != NOWHERE:
            self.places.successes[trail.place] += 1

    def add_crash(self, point: np.ndarray) -> None:
        """Takes in where an episode terminated without success."""
        if len(self.places):
            place, _ = self.places.nearest(point)
            self.places.crashes[place] += 1
            self.places.crash_sums[place] += point

    def see(self, facts: np.ndarray) -> None:
        """Notes a situation as the latest."""
        self._seen.pop(facts.tobytes(), None)
        self._seen[facts.tobytes()] = None
        if len(self._seen) > MAX_SEEN:
            del self._seen[next(iter(self._seen))]

    def thin_out(self, trails: list[Trail]) -> None:
        """Merges places to a wider spacing, for as long as there are too many."""
        while len(self.places) > self._max_places:
            self.spacing *= THINNING
            numbers = self.places.merge(self._absorbing_places())
            self.hops.renumber(numbers)
            for trail in trails:
                if trail.place != NOWHERE:
                    trail.place = int(numbers[trail.place])
                trail.previous = NOWHERE
            self.publish()

    def publish_if_due(self) -> None:
        """Publishes now and then, and more often at first."""
        if self._steps - self._published_at > min(PUBLISH_EVERY, self._steps / 8):
            self.publish()

    def publish(self) -> None:
        """Sets `weights` to the map as actors get it: the columns of the places and of the hops."""
        places = self.places
        hops = self.hops.table
        missed, slots = np.nonzero(hops["miss_weights"])
        crashed = places.crashes > 0
        crashes = places.crashes[crashed]
        arrays = {
            "spacing": np.array(self.spacing),
            "centres": places.centres.astype(np.float32),
            "tries": places.tries.copy(),
            "successes": places.successes.copy(),
            "crash_spots": places.crash_sums[crashed] / crashes[:, None],
            "crash_odds": crashes / (crashes + 0.02 * places.visits[crashed]),
            "seen": self._seen_table()[::-1].copy(),
            "relevant": relevant_facts(hops, self._facts, len(places)),
            "spots": (hops["spot_sum"] / hops["crossings"].clip(1)[:, None]).astype(np.float32),
            "missed": missed.copy(),
            "miss_facts": hops["miss_facts"][missed, slots],
            "miss_weights": hops["miss_weights"][missed, slots],
        }
        for name in ("serial", "start", "end", "lost", "gained", "crossings", "proven"):
            arrays[name] = hops[name].copy()
        self.weights: Weights = {f"map/{name}": array for name, array in arrays.items()}
        self._published_at = self._steps

    def state(self) -> State:
        """The map, and what was last published of it."""
        return {
            "places": self.places.state(),
            "hops": self.hops.state(),
            "spacing": self.spacing,
            "seen": self._seen_table(),
            "steps": self._steps,
            "published_at": self._published_at,
            "published": dict(self.weights),
        }

    def restore(self, state: State) -> None:
        """Goes back to a result of `state`."""
        check_map(state.get("published", {}), self.places.landmarks.shape[1], self._facts)
        self.places.restore(state["places"])
        self.hops.restore(state["hops"])
        self.spacing = state["spacing"]
        self._seen = dict.fromkeys(facts.tobytes() for facts in state["seen"])
        self._steps = state["steps"]
        self._published_at = state["published_at"]
        self.weights = dict(state["published"])

    def _seen_table(self) -> np.ndarray:
        return np.frombuffer(b"".join(self._seen), bool).reshape(-1, len(self._facts))

    def _add_stride(self, trail: Trail, point: np.ndarray, facts: np.ndarray) -> None:
        """Finds the place that a stride ends in, if any, and adds the move to it."""
        place, distance = self.places.nearest(point)
        if distance > self.spacing:
            place = self.places.add(point)
            trail.is_inside = True
        elif not (trail.is_inside and place == trail.place):
            trail.is_inside = self.places.is_entered_by(place, trail.point, point)
        has_strayed = math.dist(trail.last_entry, point) > LONGEST_HOP * self.spacing
        if not trail.is_inside and has_strayed and distance > CLOSEST * self.spacing:
            place = self.places.add(point)
            trail.is_inside = True

        if trail.is_inside:
            self.places.add_stride(place, trail.point, point)
            trail.last_entry = point
            if place != trail.place:
                if trail.place != NOWHERE:
                    self.hops.add_move(trail.place, place, facts)
                trail.previous = trail.place
                trail.place = place
                self.see(facts)
        trail.point = point

    def _add_event(
        self, trail: Trail, spot: np.ndarray, before: np.ndarray, after: np.ndarray
    ) -> None:
        self.see(after)
        if trail.place == NOWHERE:
            return
        # The hop must start outside the switch, or the agent could not step onto it.
        start = trail.place
        centre = self.places.sums[start] / self.places.visits[start]
        if trail.previous != NOWHERE and math.dist(centre, spot) < self.spacing:
            start = trail.previous
        self.hops.add_event(start, trail.place, before, after, spot)

    def _absorbing_places(self) -> np.ndarray:
        """For each place, a near one that stays. Unless they are very near, a hop joins the two."""
        landmarks = self.places.landmarks
        hops = self.hops.table
        into = np.full(len(landmarks), NOWHERE)
        for place in np.argsort(-self.places.visits, kind="stable"):
            if into[place] == NOWHERE:
                reach = np.full(len(landmarks), self.spacing / 4)
                reach[hops["end"][hops["start"] == place]] = self.spacing
                is_near = np.linalg.norm(landmarks - landmarks[place], axis=1) <= reach
                into[is_near & (into == NOWHERE)] = place
        return into


def check_map(weights: Weights, dimensions: int, facts: Facts) -> None:
    """Refuses stored weights that are no map of this goal space and these situations."""
    if "graph/landmarks" in weights or not weights:
        raise InputError('The stored level has no directed graph. Try Planner(graph="undirected").')
    if np.shape(weights.get("map/centres", ()))[1:] != (dimensions,):
        raise wrong_graph()
    if weights["map/relevant"].shape != (len(facts),):
        raise InputError("The stored planner's situation has other entries than this one's.")
