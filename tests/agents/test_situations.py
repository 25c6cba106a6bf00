"""The planner's directed graph: what it learns of walls, keys and traps, and where it goes."""

import itertools

import numpy as np
import pytest
from key_corridor import walked_map

import rl_coach_lite as coach
from rl_coach_lite.agents.planner.directed import hops
from rl_coach_lite.agents.planner.directed.actor import DirectedActor
from rl_coach_lite.agents.planner.directed.facts import Facts
from rl_coach_lite.agents.planner.directed.frontier import Frontier
from rl_coach_lite.agents.planner.directed.mapping import PlaceMap, Trail
from rl_coach_lite.agents.planner.directed.routes import SituationGraph
from rl_coach_lite.agents.planner.directed.tracking import FEW_SITUATIONS
from rl_coach_lite.extending import check_conformance


class Walker:
    """Makes a map from straight walks, and follows routes in it."""

    def __init__(self, entries=1, max_places=500):
        self.facts = Facts(np.zeros(entries), np.ones(entries))
        self.map = PlaceMap(2, self.facts, max_places)
        self.map.hops.reliability = 1
        self.rng = np.random.default_rng(0)
        self.entries = entries

    def holding(self, on=()):
        return self.facts.of(np.isin(np.arange(self.entries), list(on))[None] * 1.0)[0]

    def walk(self, *stops, on=(), times=3):
        """Goes from corner to corner. A number among them toggles that entry on the spot."""
        for _ in range(times):
            now = set(on)
            point = np.array(stops[0], float)
            trail = Trail(point, point)
            self.map.see(self.holding(now))
            for stop in stops[1:]:
                facts = self.holding(now)
                if isinstance(stop, int):
                    now ^= {stop}
                    self.map.add_step(trail, trail.point, facts, self.holding(now))
                    continue
                steps = int(np.linalg.norm(point - stop) / 0.3) + 2
                for step in np.linspace(point, stop, steps)[1:]:
                    self.map.add_step(trail, step + self.rng.uniform(-0.04, 0.04, 2), facts, facts)
                point = np.array(stop, float)
            self.map.thin_out([trail])

    def moves(self):
        """The two ends of each hop."""
        table = self.map.hops.table
        return self.map.places.centres[np.column_stack([table["start"], table["end"]])]

    def miss(self, x, on=(), times=3):
        """Has the level below miss each hop that leads rightward over `x` in the lowest row."""
        start, end = self.moves().transpose(1, 2, 0)
        is_over = (start[0] < x) & (end[0] >= x) & (start[1] < 1)
        for serial in np.repeat(self.map.hops.table["serial"][is_over], times):
            self.map.hops.add_trial(serial, self.holding(on), False)

    def actor(self):
        self.map.publish()
        actor = DirectedActor(2, self.facts, 0.5, 64)
        actor.load(self.map.weights, 0)
        return actor

    def route(self, start, goal, on=()):
        """The greedy route's points, and the entries that are on in each of its situations."""
        graph = self.actor().graph
        node = graph.node_at(np.array(start), self.holding(on))
        nodes = np.array(graph.route(node, graph.to_place[int(graph.place_for(np.array(goal)))]))
        situations = [key for key, _ in itertools.groupby(nodes // graph.places)]
        ons = [np.flatnonzero(graph.situations[key, 2::2]).tolist() for key in situations]
        return graph.centres[nodes % graph.places], ons


def test_no_hop_passes_through_a_wall_without_thickness():
    walker = Walker()
    walker.walk((0, 0.05), (12, 0.05), (12, -0.05), (0, -0.05))  # the wall ends at x = 11
    moves = walker.moves()
    is_across = moves[:, 0, 1] * moves[:, 1, 1] < 0
    assert is_across.any() and moves[is_across, :, 0].max(1).min() > 9
    assert (moves[..., 1] < 0).any() and (moves[..., 1] > 0).any()


def test_it_fetches_keys_in_the_order_that_their_doors_need():
    walker = Walker(2)
    walker.walk((0, 0), (-5, 0), 1, (9, 0), 0, (-12, 0))
    assert walker.route((0, 0), (-12, 0))[1] == [[], [1], [0, 1]]


def test_it_undoes_a_switch_that_shuts_its_way():
    walker = Walker()
    walker.walk((0, 0), (-5, 0), 0, (0, 0), (-5, 0), 0, (12, 0))
    assert walker.route((0, 0), (12, 0), on=[0])[1] == [[0], []]
    assert walker.route((0, 0), (12, 0))[1] == [[]]


def test_a_one_way_street_is_not_planned_backwards():
    walker = Walker()
    walker.walk((0, 0), (5, 0), (5, 9), (0, 9), (0, 0))
    assert walker.route((0, 0), (5, 0))[0][:, 1].max() < 1
    assert walker.route((5, 0), (0, 0))[0][:, 1].max() > 8


def two_ways():
    walker = Walker()
    walker.walk((0, 0), (16, 0))
    walker.walk((0, 0), (3, 0), (3, 4), (9, 4), (9, 0), (16, 0))
    assert walker.route((0, 0), (16, 0))[0][:, 1].max() < 1
    return walker


def test_it_keeps_clear_of_a_trap_that_cannot_be_undone():
    walker = two_ways()
    walker.walk((0, 0), (6, 0), (6, -0.4), 0, (10, 0), times=1)
    walker.miss(10.5, on=[0])
    assert walker.route((0, 0), (16, 0))[0][:, 1].max() > 3


def test_it_keeps_clear_of_where_episodes_crash():
    walker = two_ways()
    walker.map.add_crash(np.array([6, -0.4]))
    assert walker.route((0, 0), (16, 0))[0][:, 1].max() > 3


@pytest.mark.parametrize("reliability, goes_round", [(1, True), (0.1, False)])
def test_misses_count_by_how_reliable_the_level_below_was(reliability, goes_round):
    walker = two_ways()
    walker.map.hops.reliability = reliability
    walker.miss(6)
    assert (walker.route((0, 0), (16, 0))[0][:, 1].max() > 3) == goes_round


def test_it_makes_for_a_goal_from_where_episodes_have_succeeded():
    walker = Walker()
    walker.walk((0, 0), (9, 0), (9, 4), (3, 4))
    assert walker.route((0, 0), (2, 1.7))[0][-1, 1] < 1
    place, _ = walker.map.places.nearest(np.array([3, 4]))
    walker.map.add_success(Trail(None, None, place))
    assert walker.route((0, 0), (2, 1.7))[0][-1, 1] > 3


def test_the_graph_tracks_a_key_among_many_switches_that_do_nothing():
    walker = Walker(13)
    for _ in range(40):
        on = np.flatnonzero(walker.rng.random(12) < 0.5).tolist()
        walker.walk((0, 0), (-3, 0), 12, (9, 0), on=on, times=1)
    walker.miss(4, on=[1, 2])
    graph = walker.actor().graph
    assert set(walker.facts.entries[walker.map.weights["map/relevant"]]) == {0, 13}
    assert len(graph.situations) <= FEW_SITUATIONS < len(walker.map.weights["map/seen"])
    assert 12 in walker.route((0, 0), (9, 0), on=on)[1][-1]


def test_places_and_events_stay_bounded_and_a_rare_event_is_kept(monkeypatch):
    monkeypatch.setattr(hops, "MAX_EVENTS", 20)
    walker = Walker(2, max_places=25)
    walker.walk((0, 0), (3, 0), 1, (6, 0), times=1)
    blinking = [stop for x in range(1, 80) for stop in ((x, 0), 0)]
    walker.walk((0, 0), *blinking, times=2)
    gained = walker.map.hops.table["gained"]
    assert len(walker.map.places) <= 25 and gained.any(1).sum() <= 20 and gained[:, 4].any()
    assert walker.route((0, 0), (79, 0))[0][-1, 0] > 72


def test_it_explores_under_a_new_fact_and_not_behind_a_door_that_it_has_tried():
    walker = Walker()
    walker.walk((4, 0), (-5, 0), 0, (12, 0))
    is_before_door = walker.map.places.centres[:, 0] < 4.5
    walker.map.places.tries[is_before_door] += 5 * walker.holding()
    walker.map.publish()
    frontier = Frontier(walker.map.weights, walker.facts, 64)
    graph = frontier.graph
    start = graph.node_at(np.array([4, 0]), walker.holding())
    nodes = np.array([frontier.draw_node(start, False, walker.rng) for _ in range(50)])
    assert graph.situations[nodes // graph.places, 2].mean() > 0.9
    assert is_before_door[nodes % graph.places].mean() > 0.25


def test_a_slow_level_keeps_its_subgoal_and_a_stuck_one_is_sent_aside():
    walker = Walker()
    walker.walk((0, 0), (9, 0))
    actor = walker.actor()
    state, subgoals = np.zeros((1, actor.state), np.float32), []
    for x in (-3, -2.5, -2.5):
        subgoal, report, state = actor.act((np.float32([[x, 0, 9, 0, 0]]),), None, state, None)
        subgoals.append(subgoal[0].tolist())
    assert subgoals[0] == subgoals[1] and subgoals[2][0] < -2 < subgoals[0][0]
    assert report[0, 0] > 0 and report[0, 1] == 0  # a hop, which was not made


def drive(observation, subgoal):
    way = subgoal - observation["achieved_goal"]
    return way / (np.abs(way).max() + 1e-6)


def small_maze(planner=None, episodes=0, **settings):
    planner = planner or coach.Planner(situation="situation")
    driver = coach.Level(
        agent=coach.Scripted(function=drive), directive=coach.AbsoluteGoal(), steps_limit=10
    )
    return coach.Preset(
        env=coach.Env(source="KeyMaze-v0", args={"layout": "aSAbBG"}, max_episode_steps=300),
        levels={
            "planner": coach.Level(agent=planner, directive=coach.TaskGoal()),
            "driver": driver,
        },
        round_steps=100,
        eval_episodes=episodes,
        **settings,
    )


def test_it_learns_a_small_maze_whose_situation_a_resume_cannot_change():
    result = coach.train(small_maze(steps=2000, episodes=2), experiment_name="run")
    assert result.evaluation.success_rate == 1
    with pytest.raises(coach.InputError, match="shapes the stored graph"):
        coach.train(small_maze(coach.Planner(), steps=2100), experiment_name="run")


def test_it_resumes_exactly_and_runs_on_a_worker():
    preset = small_maze(steps=1200)
    levels = {**preset.levels, "driver": coach.default_driver()}
    check_conformance(preset.replace(levels=levels, heatup=coach.Steps(200)), steps=1200)


@pytest.mark.parametrize(
    "situation, cause", [("keys", "observation key 'keys'"), ("observation", "must be discrete")]
)
def test_a_situation_that_is_missing_or_not_discrete_is_refused(situation, cause):
    with pytest.raises(coach.InputError, match=cause):
        coach.train(small_maze(coach.Planner(situation=situation), steps=100))


def test_a_treacherous_place_holds_its_own_centre_so_a_route_through_it_goes_on():
    weights = walked_map()
    centres = weights["map/centres"].copy()
    centres[2] = centres[1] + 0.1
    graph = SituationGraph({**weights, "map/centres": centres}, weights["map/relevant"], 8, 1, 1)
    graph._handicap[2] = 0.6
    assert graph.place_at(centres[2] + 0.01) == 1
    assert graph.place_at(centres[2]) == 2
