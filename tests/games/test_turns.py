"""What each player of a game records, and who plays it. Nothing here learns."""

import numpy as np
import pytest
from toy_games import Market, Nim, Relay, perfect_nim

import rl_coach_lite as coach
from rl_coach_lite import Env, Level, PlayerPolicy, Preset, Scripted, SelfPlay, Steps
from rl_coach_lite.collection.runner import open_slot
from rl_coach_lite.config.lookup import buildable, resolve, with_environment
from rl_coach_lite.core.jobs import GAMES, Job, Phase, Result, side_results
from rl_coach_lite.core.scores import NEWEST, RANDOM_PLAYER
from rl_coach_lite.core.transitions import End
from rl_coach_lite.environments.batch import describe
from rl_coach_lite.graph.pool import OpponentPool

ZERO = Scripted(function=lambda observation, directive=None: 0)
TICTACTOE = "pettingzoo.classic.tictactoe_v3:env"


def slot_of(preset, snapshots=False):
    return open_slot(
        0, preset.env.replace(snapshots=snapshots), preset.lineup, describe(preset.env)
    )


def play(preset, steps, weights=None):
    weights = weights or [{} for _ in preset.stack]
    return slot_of(preset).run(Job(0, 0, Phase.TRAIN, steps, 0, 0, weights))


def facts(block, player):
    own = block.take(np.flatnonzero(block.stream == player))
    columns = (own.observation[:, 0], own.next_observation[:, 0], own.reward, own.end)
    return list(zip(*(column.tolist() for column in columns), strict=True))


def test_a_transition_runs_from_one_turn_to_the_next_with_all_rewards_between():
    result = play(Preset(env=Relay, agent=ZERO, steps=1), 18)
    (block,) = result.transitions
    over = End.TERMINATED
    assert facts(block, 0) == 2 * [(0, 3, 6, 0), (3, 6, 15, 0), (6, 8, 15, 0), (8, 9, 9, over)]
    assert facts(block, 1) == 2 * [(1, 4, 9, 0), (4, 5, 5, over)]
    assert facts(block, 2) == 2 * [(2, 5, 12, 0), (5, 7, 13, 0), (7, 9, 17, over)]
    assert [(e.length, e.total_reward) for e in result.episodes] == 2 * [(9, (45 + 15 + 45) / 3)]


def test_a_time_limit_cuts_off_the_players_that_wait_too():
    (block,) = play(Preset(env=Env(source=Relay, max_episode_steps=4), agent=ZERO, steps=1), 4)[1]
    cut = End.TRUNCATED
    last = [facts(block, player)[-1] for player in range(3)]
    assert last == [(3, 4, 4, cut), (1, 4, 9, cut), (2, 4, 7, cut)]


def test_a_player_that_is_cut_off_while_it_waits_may_still_move():
    env = Env(source=TICTACTOE, max_episode_steps=2)
    first_free = Scripted(function=lambda seen: seen["action_mask"].argmax())
    (block,) = play(Preset(env=env, agent=first_free, steps=1), 2).transitions
    masks = describe(env).observations.mask(block.next_observation)
    assert masks.sum(1).tolist() == [7, 9]


def test_the_levels_of_a_player_count_its_own_turns():
    below = Level(agent=ZERO, directive=coach.Skill(names=("only",)), steps_limit=2)
    preset = Preset(env=Relay, levels={"top": Level(agent=ZERO), "below": below}, steps=1)
    top, _ = play(preset, 9).transitions
    assert facts(top, 0) == [(0, 6, 21, 0), (6, 9, 24, End.TERMINATED)]
    assert facts(top, 2) == [(2, 7, 25, 0), (7, 9, 17, End.TERMINATED)]
    assert top.duration.tolist() == top.span.tolist() == [2, 2, 2, 2, 1]


def test_simultaneous_players_have_their_own_spaces_and_ends():
    policies = {
        "buyers": PlayerPolicy(players="buyer_*", agent=Scripted(function=lambda coin: coin)),
        "seller": PlayerPolicy(players="seller", agent=Scripted(function=lambda seen: [1])),
    }
    buyers, seller = play(Preset(env=Market, policies=policies, steps=1), 7).transitions
    assert [step[2:] for step in facts(buyers, 0)] == 6 * [(1, 0)] + [(1, End.TRUNCATED)]
    assert [step[2:] for step in facts(buyers, 1)] == 2 * [(1, 0)] + [(1, End.TERMINATED)]
    assert facts(seller, 2)[-2:] == [(5, 6, -2, 0), (6, 7, -2, End.TRUNCATED)]


def nim_weights(preset, take):
    """A Q-network that takes so many stones wherever it may."""
    (controller,) = preset.lineup.bind(describe(preset.env))
    weights = controller.agent.q_network(controller.task).initial(np.random.default_rng(0))
    weights["q/dense0/bias"][take - 1] = 100
    return weights


def test_past_versions_and_chance_take_their_shares_and_record_nothing():
    preset = Preset(
        env=Env(source=Nim, args={"stones": (8,)}, count=4),
        agent=coach.DQN(hidden=(), epsilon=0),
        self_play=SelfPlay(past=0.5, random=0.25),
        steps=1,
    )
    one, two = (nim_weights(preset, take) for take in (1, 2))
    result = play(preset, 500, [one, one, two])
    games = [game for game in side_results(result) if game.against != NEWEST]
    shares = [sum(game.against == who for game in games) for who in (0, 1, RANDOM_PLAYER)]
    assert np.array(shares) / len(result.episodes) == pytest.approx(0.25, abs=0.07)
    # One stone at a time, the newest weights get the last of 8 only as second, against the same.
    points = {(game.against, game.side, game.points) for game in games if game.against >= 0}
    assert points == {(0, "first", 0), (0, "second", 1), (1, "first", 0), (1, "second", 0)}
    block, *others = result.transitions
    assert others == [None, None] and not block.action.any()
    assert set(block.reward[block.end != 0]) == {-1, 1}


def test_random_openings_reach_other_positions_and_are_not_recorded():
    def first_seen(opening):
        self_play = SelfPlay(past=0, random=0, random_opening=opening)
        agent = Scripted(function=lambda stones: 2 if stones > 1 else 1)
        env = Env(source=Nim, args={"stones": (8,)})
        (block,) = play(Preset(env=env, agent=agent, self_play=self_play, steps=1), 200)[1]
        assert block.action[block.observation[:, 0] > 1].all()
        return set(block.observation[:, 0])

    assert (first_seen(0), first_seen(2)) == ({8, 6, 4, 2}, set(range(1, 9)))


def test_the_pool_is_bounded_and_rates_the_newest_weights():
    pool = OpponentPool(SelfPlay(pool=3, every=Steps(10)), levels=1)
    for steps in range(0, 55, 5):
        pool.offer([{"steps": steps}, {"the opponent's": 0}], steps)
    assert pool.weights == [{"steps": 40}, {"steps": 50}, {"steps": 30}]
    games = [("first", 1, points, 0) for points in 500 * (1, 1, 1, 0)]
    games += 100 * [("first", RANDOM_PLAYER, 0, 0)]
    pool.rate(Result(0, [], [], {GAMES: {"results": games}}))
    assert pool.rating == pytest.approx(400 * np.log10(3), abs=5)


@pytest.mark.parametrize(
    "source",
    [
        "pettingzoo.classic.connect_four_v3:env",
        "pettingzoo.classic.rps_v2:parallel_env",
        "mpe2.simple_reference_v3:env",
    ],
)
def test_pettingzoos_games_go_on_from_the_middle(source):
    preset = Preset(env=Env(source=source, count=2), agent=coach.DQN(hidden=()), steps=1)
    (controller,) = preset.lineup.bind(describe(preset.env))
    weights = [controller.agent.q_network(controller.task).initial(np.random.default_rng(0))]
    weights[0] |= controller.task.statistics()
    first, second = (Job(0, n, Phase.TRAIN, 5 + 45 * n, n, 0, weights) for n in range(2))
    slot, other = slot_of(preset, snapshots=True), slot_of(preset, snapshots=True)
    slot.run(first)
    other.resume(slot.capture())
    result, again = slot.run(second), other.run(second)
    assert result.episodes and result.episodes == again.episodes
    assert all(map(np.array_equal, result.transitions[0], again.transitions[0]))


def test_wins_draws_and_losses_are_counted_by_side():
    def score(**settings):
        return coach.evaluate(perfect_nim, env=Nim, env_args={"stones": (7,)}, **settings)

    mirror = score(opponent=perfect_nim, episodes=4)
    assert dict(mirror.sides) == {"first": (2, 1, 0, 0, 1), "second": (2, 0, 0, 1, -1)}
    assert (mirror.success_rate, mirror.opponent) == (0.5, "perfect_nim")
    (second,) = score(opponent="random", player="second").sides.values()
    assert second.episodes == 100 and 0.6 < second.wins < 0.9
    assert 0 < score(opponent=perfect_nim, player="second", random_opening=2).success_rate < 1
    cut_off = score(opponent="random", max_episode_steps=2, episodes=2)
    assert [side.draws for side in cut_off.sides.values()] == [1, 1]


def test_one_policy_on_all_sides_of_a_zero_sum_game_is_told_of_self_play(caplog):
    play(Preset(env=Relay, agent=ZERO, steps=1), 200)
    assert not caplog.text
    play(Preset(env=Nim, agent=Scripted(function=perfect_nim), steps=1), 200)
    assert caplog.text.count("self_play=SelfPlay()") == 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"env": Market}, '"buyer_0": PlayerPolicy.players=."buyer_0", "buyer_1".'),
        ({"env": "CartPole-v1", "self_play": SelfPlay()}, "has one player"),
        ({"env": Env(source=Nim, reset_on_success=True)}, "turn env.reset_on"),
        ({"env": "pettingzoo.classic.tictactoe_v3"}, "tictactoe_v3:env"),
        ({"env": "pettingzoo.mpe.simple_v3:env"}, "cannot be built: ImportError"),
        ({"env": Env(source=TICTACTOE, args={"size": 4})}, "cannot be built: TypeError"),
        ({"agent": coach.VineTRPO()}, "plays branches or models"),
        ({"players": ["first"]}, "'second' needs exactly one policy, and has none"),
        ({"players": ["first", "third"]}, "names 'third', but the players"),
        ({"players": ["first", "*"]}, "'first' needs exactly one policy, and has"),
    ],
)
def test_a_preset_that_does_not_fit_the_players_is_refused(settings, message):
    settings = {"env": Nim, "agent": ZERO, **settings}
    if "players" in settings:
        names = enumerate(settings.pop("players"))
        settings["policies"] = {f"p{n}": PlayerPolicy(players=p, agent=ZERO) for n, p in names}
        del settings["agent"]
    with pytest.raises(coach.InputError, match=message):
        coach.train(Preset(**settings, steps=1))


def test_a_stored_run_names_only_pettingzoos_own_games():
    assert buildable(Env(source=TICTACTOE), None, None).source == TICTACTOE
    with pytest.raises(coach.InputError, match="your own code"):
        buildable(Env(source="pettingzoo.utils:save_observation"), None, None)
    preset = Preset(env=TICTACTOE, agent=ZERO, steps=1, mark=coach.Mark(success_rate=1))
    other = with_environment(preset.env, "pettingzoo.classic.connect_four_v3:env", None, None)
    assert resolve(preset, other, ()).mark is None
