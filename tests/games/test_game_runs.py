"""Runs in games of several players: learning, resuming, workers, and what uses their policies."""

import csv
import io
import json
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import pytest
import servers
from pettingzoo.classic.tictactoe import tictactoe
from support import hashes, outcome
from toy_games import Market, Nim, perfect_nim

import rl_coach_lite as coach
from rl_coach_lite import Env, Frozen, Level, PlayerPolicy, Preset, Scripted, SelfPlay, Steps
from rl_coach_lite.cli.main import main
from rl_coach_lite.export.onnx_policy import OnnxPolicy

DQN = coach.DQN(
    hidden=(32,),
    batch_size=32,
    learning_rate=1e-2,
    discount=0.9,
    epsilon=0.3,
    updates=16,
    update_every=Steps(50),
    target_every=16,
)
PPO = coach.ClippedPPO(
    hidden=(8,),
    batch_size=32,
    learning_rate=2e-2,
    discount=0.1,
    update_every=coach.Decisions(64),
    epochs=4,
)
SCHEDULE = {"heatup": Steps(50), "evaluate_every": Steps(250), "eval_episodes": 10}
TWO_LEVELS = {
    "chooser": Level(agent=DQN),
    "mover": Level(agent=DQN, directive=coach.Skill(names=("a", "b")), steps_limit=2),
}
MARKET = Preset(
    env=Env(source=Market, count=2),
    policies={
        "buyers": PlayerPolicy(players="buyer_*", levels=TWO_LEVELS),
        "seller": PlayerPolicy(players="seller", agent=PPO),
    },
    self_play=SelfPlay(pool=2, every=Steps(100), random_opening=1),
    round_steps=26,
    steps=1000,
    slots=2,
    lag=1,
    **SCHEDULE,
)


def command(*words):
    with redirect_stdout(io.StringIO()) as printed:
        assert not main([*map(str, words), "--json"])
    return json.loads(printed.getvalue())


def rows_of(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.fixture(scope="module")
def market(tmp_path_factory):
    return coach.train(MARKET, experiment_path=tmp_path_factory.mktemp("market"))


@pytest.fixture(scope="module")
def board(tmp_path_factory):
    """A short run of the shipped preset."""
    settings = "agent.hidden=(8,); agent.updates=2; self_play.every=256; evaluate_every=512"
    flags = ["--steps", 1536, "--eval-episodes", 6, "-cp", f"{settings}; heatup=0", "-tb"]
    folder = tmp_path_factory.mktemp("board")
    return command("-p", "TicTacToe_SelfPlay", "-ep", folder, *flags)["run"]


def test_self_play_learns_nim_and_a_frozen_copy_plays_on():
    settings = {"env": Env(source=Nim, count=5, snapshots=False), "steps": 1500, **SCHEDULE}
    self_play = SelfPlay(pool=3, every=Steps(100))
    opponent = Scripted(function=perfect_nim)
    result = coach.train(Preset(agent=DQN, self_play=self_play, opponent=opponent, **settings))
    policy = coach.load(result.run)
    moves = [policy.act(stones, info={"action_mask": [1, 1]}) for stones in (2, 4, 5, 7, 8)]
    assert moves == [2, 1, 2, 1, 2]
    assert result.evaluation.sides["first"].wins == 1

    policies = {
        "old": PlayerPolicy(players="first", agent=Frozen(source=result.run, level="agent")),
        "new": PlayerPolicy(players="second", agent=DQN),
    }
    second = coach.train(Preset(policies=policies, **settings), steps=100)
    assert hashes(second.run)[0] == hashes(result.run)[0]
    assert list(second.evaluation.sides) == ["new"] and second.evaluation.sides["new"].losses == 1

    frozen = Frozen(source=second.run, level="old")
    third = coach.train(Preset(agent=DQN, opponent=frozen, **settings), steps=100)
    assert third.evaluation.sides["second"].losses == 1


def test_several_policies_learn_at_once(market):
    buyer = coach.load(market, player="buyer_1")
    assert [buyer.act(coin) for coin in (0, 1, 1, 0)] == [0, 1, 1, 0]
    assert list(buyer.directives) == ["buyers/mover"]
    assert coach.load(market, player="seller").act([3, 0]) == pytest.approx([3], abs=0.5)
    with pytest.raises(coach.InputError, match="Say whose"):
        coach.load(market)


def test_workers_and_a_resume_in_mid_game_give_the_same_run(market):
    coach.train(MARKET, steps=450, experiment_name="cut")
    resumed = coach.train(MARKET, experiment_name="cut", num_workers=2)
    assert outcome(resumed.run) == outcome(market.run)
    assert resumed.evaluation.rating == market.evaluation.rating != 0
    assert resumed.evaluation.sides == market.evaluation.sides


def test_evolution_learns_nim_from_one_players_episodes():
    agent = coach.EvolutionStrategies(
        hidden=(), pairs=8, noise_std=0.3, learning_rate=0.1, action_noise=0, table_size=1000
    )
    preset = Preset(
        # With one stone, the second player never has a turn.
        env=Env(source=Nim, args={"stones": (1, 4, 5, 7, 8)}, count=6, snapshots=False),
        agent=agent,
        self_play=SelfPlay(pool=2, every=Steps(500)),
        opponent=Scripted(function=perfect_nim),
        steps=4000,
        eval_episodes=20,
    )
    evaluation = coach.train(preset).evaluation
    assert evaluation.sides["first"].wins == 1 and evaluation.rating != 0

    policies = {name: PlayerPolicy(players=name, agent=agent) for name in Nim.possible_agents}
    with pytest.raises(coach.InputError, match="must be Frozen or Scripted"):
        coach.train(preset.replace(agent=None, policies=policies))


def test_the_logs_and_the_report_have_each_side_and_the_rating(board):
    sides, evaluations = (rows_of(Path(board, name)) for name in ("sides.csv", "evaluations.csv"))
    assert [row["side"] for row in sides] == 3 * ["player_1", "player_2"]
    for row in sides:
        shares = [float(row[name]) for name in ("wins", "draws", "losses")]
        assert sum(shares) == pytest.approx(1)
        assert shares[0] - shares[2] == pytest.approx(float(row["mean_return"]))

    command("report", board, "-o", "curves.csv")
    points = rows_of(Path("curves.csv"))

    def curve(title):
        return [float(point["iqm"]) for point in points if point["measure"] == title]

    assert curve("player_2 against random: wins") == [float(row["wins"]) for row in sides[1::2]]
    assert curve("rating against the pool") == [float(row["rating"]) for row in evaluations]
    assert any(curve("rating against the pool"))
    (events,) = Path(board, "tensorboard").iterdir()
    assert b"sides/player_2/wins" in events.read_bytes()


def test_one_run_meets_another_and_exports(board):
    match = command("evaluate", board, "--opponent", board, "--episodes", 2)
    first, second = match["sides"].values()
    assert match["opponent"] == Path(board).name and first["wins"] == second["losses"]

    command("export", board, "-o", "shipped")
    exported, policy, game = OnnxPolicy("shipped"), coach.load(board), tictactoe.env()
    game.reset()
    for _ in game.agent_iter():
        observation, reward, terminated, _, _ = game.last()
        if terminated:
            assert reward == match["sides"][game.agent_selection]["mean_return"]
            game.step(None)
        else:
            assert exported.act(observation) == policy.act(observation)
            game.step(policy.act(observation))


def test_a_person_takes_a_side(board, launch):
    empty = {"observation": np.zeros((3, 3, 2), np.int8), "action_mask": np.ones(9, np.int8)}
    taken_cell = coach.load(board).act(empty) + 1

    def refuses_the_taken_cell():
        display.keys("key", taken_cell)
        return "not allowed" in game.err

    with servers.Display() as display:
        words = ["play", board, "--player", "player_2", "--episodes", 1, "--fps", 100, "--json"]
        game = launch(*words, DISPLAY=display.name)
        game.says("You are player_2")
        servers.until(refuses_the_taken_cell)  # a window that is still opening loses keys
        display.keys("key", *"123456789")
        played = game.ends_with(0).json

    # The keys try the cells in order, and those that are taken are passed over.
    def lowest_cell(observation):
        return observation["action_mask"].argmax()

    own = coach.evaluate(board, opponent=lowest_cell, player="player_1", episodes=1)
    assert played["episodes"] == 1 and played["mean_return"] == -own.mean_return
