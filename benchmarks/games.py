"""Trains the presets for games of several players, and checks each against its mark.

    python benchmarks/games.py tictactoe connect_four spread --seeds 0 1 2 --peers PYTHON

All scores come from `load(run).act` in PettingZoo's own loop. `--peers` names the Python of an
environment with `benchmarks/peers/requirements.txt`, for Stable-Baselines3 beside `spread`.
"""

import argparse
import copy
import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
from mpe2 import simple_spread_v4
from pettingzoo.classic.connect_four import connect_four
from pettingzoo.classic.tictactoe import tictactoe

import rl_coach_lite as coach

GAMES = 1000  # of Connect Four against each opponent, half from each side
SPREAD_SEEDS = range(10**6, 10**6 + 200)
ENDINGS = {1: "wins", 0: "draws", -1: "losses"}


def every_line(policy, game, side):
    """Counts how a game of tic-tac-toe ends for `side`, over all that the other can choose."""
    player = game.agent_selection
    if game.terminations[player]:
        return Counter([ENDINGS[game.rewards[side]]])
    observation = game.observe(player)
    moves = np.flatnonzero(observation["action_mask"])
    if player == side:
        moves = [policy.act(observation)]
    endings = Counter()
    for move in moves:
        after = copy.deepcopy(game, {id(game.observation_spaces): game.observation_spaces})
        after.step(int(move))
        endings += every_line(policy, after, side)
    return endings


def score_tictactoe(run):
    game = tictactoe.raw_env()
    game.reset()
    lines = {side: every_line(coach.load(run), game, side) for side in game.possible_agents}
    return {**lines, "passed": not any(endings["losses"] for endings in lines.values())}


def completes_four(stones, taken, column):
    """Whether a stone in `column` gives the owner of `stones` four in a line."""
    row = 5 - taken[:, column].sum()
    for down, right in ((0, 1), (1, 0), (1, 1), (1, -1)):
        length = 1
        for sign in (1, -1):
            y, x = row + sign * down, column + sign * right
            while 0 <= y < 6 and 0 <= x < 7 and stones[y, x]:
                length += 1
                y, x = y + sign * down, x + sign * right
        if length >= 4:
            return True
    return False


def random_column(observation):
    return int(np.random.choice(np.flatnonzero(observation["action_mask"])))


def win_or_block(observation):
    """Takes a win, or else blocks one of the other player's, or else plays at random."""
    board = observation["observation"]
    taken = board.any(2)
    for stones in (board[..., 0], board[..., 1]):
        for column in np.flatnonzero(observation["action_mask"]):
            if completes_four(stones, taken, column):
                return int(column)
    return random_column(observation)


def score_connect_four(run):
    policy = coach.load(run)
    game = connect_four.raw_env()
    scores = {}
    np.random.seed(0)
    for opponent in (random_column, win_or_block):
        endings = Counter()
        for number in range(GAMES):
            side = game.possible_agents[number % 2]
            game.reset()
            while not game.terminations[side]:
                mover = policy.act if game.agent_selection == side else opponent
                game.step(mover(game.observe(game.agent_selection)))
            endings[ENDINGS[game.rewards[side]]] += 1
        scores[opponent.__name__] = {name: count / GAMES for name, count in endings.items()}
    passed = scores["random_column"]["wins"] >= 0.98 and scores["win_or_block"]["wins"] >= 0.7
    return {**scores, "passed": passed}


def score_spread(run):
    policy = coach.load(run)
    game = simple_spread_v4.parallel_env()
    total = 0.0
    for seed in SPREAD_SEEDS:
        observations, _ = game.reset(seed=seed)
        while game.agents:
            actions = policy.act(np.stack([observations[player] for player in game.agents]))
            observations, rewards, *_ = game.step(dict(zip(game.agents, actions, strict=True)))
            total += np.mean(list(rewards.values()))
    return {"mean_return": total / len(SPREAD_SEEDS)}


def peer_on_spread(python, recipe, steps, seed):
    """The score of Stable-Baselines3's PPO after as many steps, on the same episodes."""
    script = Path(__file__).with_name("peers") / "spread.py"
    flags = ["--steps", steps, "--seed", seed, "--episode-seeds", *SPREAD_SEEDS]
    command = [python, script, recipe, *map(str, flags)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


TASKS = {
    "tictactoe": ("TicTacToe_SelfPlay", score_tictactoe),
    "connect_four": ("ConnectFour_SelfPlay", score_connect_four),
    "spread": ("Spread_SharedPPO", score_spread),
}


def main():
    """Returns the exit status."""
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("tasks", nargs="+", choices=TASKS)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--peers", metavar="PYTHON")
    parser.add_argument("--recipes", nargs="+", default=["default", "matched"], help="the peer's")
    parser.add_argument("-cp", default=(), help="settings to change, as for coach")
    parser.add_argument("-ep", help="keep the runs in this folder")
    args = parser.parse_args()
    all_passed = True
    for task in args.tasks:
        preset, score = TASKS[task]
        for seed in args.seeds:
            with tempfile.TemporaryDirectory() as scratch:
                began = time.process_time()
                folder = args.ep or scratch
                result = coach.train(preset, seed=seed, overrides=args.cp, experiment_path=folder)
                seconds = round(time.process_time() - began)
                row = {"preset": preset, "seed": seed, "steps": result.steps}
                row |= {"cpu_seconds": seconds, **score(result.run)}
            if task == "spread" and args.peers:
                for recipe in args.recipes:
                    row[recipe] = peer_on_spread(args.peers, recipe, result.steps, seed)
                best = max(row[recipe]["mean_return"] for recipe in args.recipes)
                row["passed"] = bool(row["mean_return"] > best)
            all_passed &= row.get("passed", True)
            print(json.dumps(row), flush=True)
    return 0 if all_passed else 1


if __name__ == "__main__":
    sys.exit(main())
