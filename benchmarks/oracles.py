"""Real steps that CartPole_PicCoLO needs with each oracle and model, and their figure.

python benchmarks/oracles.py FOLDER [NAME ...] [--seeds 0-9]
"""

import argparse
import json
from pathlib import Path

import gymnasium
import numpy as np
from harness import scratch
from matplotlib.figure import Figure

import rl_coach_lite as coach
from rl_coach_lite.api.inspect import inspect
from rl_coach_lite.config.lookup import find_preset
from rl_coach_lite.levels.binding import bind_levels
from rl_coach_lite.runs.trained import Trained

PRESET = find_preset("CartPole_PicCoLO").preset
AGENT = PRESET.agent
TARGET = PRESET.mark.mean_return
EPISODES = 100
LONGEST = 10 * PRESET.steps  # a run that is not there at the end of the preset's budget goes on


def simulating(kind, error=None):
    """The preset's simulation oracle, with another kind of model."""
    return AGENT.oracle.replace(model=coach.WorldModel(kind=kind, error=error))


def without_oracle(factor):
    """The preset's agent without an oracle, and with `factor` times its step size."""
    size = AGENT.step_size
    scaled = size.replace(start=factor * size.start, end=factor * size.end)
    return AGENT.replace(oracle=None, step_size=scaled)


INACCURATE = simulating("inaccurate", 0.5)
PANELS = {
    "oracles": {
        "none": without_oracle(1),
        "true": AGENT,
        "lazy": AGENT.replace(oracle=coach.LazyOracle()),
        "aggregated": AGENT.replace(oracle=coach.AggregatedOracle()),
        "dummy": AGENT.replace(oracle=coach.DummyOracle()),
        "adversarial": AGENT.replace(oracle=coach.AdversarialOracle()),
    },
    "models of the simulation oracle": {
        "none": without_oracle(1),
        "true": AGENT,
        "inaccurate": AGENT.replace(oracle=INACCURATE),
        **{
            kind: AGENT.replace(oracle=simulating(kind))
            for kind in ("learned_dynamics", "learned_dynamics_and_reward")
        },
    },
    "Dyna, and other step sizes": {
        "none": without_oracle(1),
        "true": AGENT,
        "dyna_true": coach.Dyna(**dict(AGENT)),
        "dyna_inaccurate": coach.Dyna(**{**dict(AGENT), "oracle": INACCURATE}),
        "none_x2": without_oracle(2),
        "none_x4": without_oracle(4),
    },
}
AGENTS = {name: agent for panel in PANELS.values() for name, agent in panel.items()}


def score(source, seed):
    """The greedy policy's mean return over fresh episodes, played side by side."""
    trained = Trained(source, None)
    (controller,) = bind_levels(trained.config.stack, trained.spec)
    controller.load(trained.weights[0], trained.steps)
    envs = gymnasium.make_vec("CartPole-v1", EPISODES)
    nothing = np.zeros((EPISODES, 0))
    observations = envs.reset(seed=seed)[0]
    live = np.ones(EPISODES, bool)
    total = 0
    while live.any():
        action = controller.decide(observations, nothing, nothing, None).action[:, 0].astype(int)
        observations, reward, terminated, truncated, _ = envs.step(action)
        total += reward[live].sum()
        live &= ~(terminated | truncated)
    return float(total / EPISODES)


def curve(agent, seed):
    """Trains one seed, and returns its real steps and its score after each iteration."""
    preset = PRESET.replace(agent=agent, eval_episodes=0, checkpoint_steps=1, keep_checkpoints=999)
    points = {}
    with scratch():
        for budget in range(PRESET.steps, LONGEST + 1, PRESET.steps):
            run = coach.train(preset, seed=seed, steps=budget, experiment_name="run").run
            for steps in sorted({*inspect(run)["checkpoints"]} - {*points}):
                points[steps] = score(f"{run}@{steps}", 10**6 * (seed + 1) + steps)
            if max(points.values()) >= TARGET:
                break
    return list(points.items())


def table(curves):
    """Yields the lines of a Markdown table of the real steps that reach the target."""

    def needed(name):
        return [next((n for n, value in run if value >= TARGET), np.inf) for run in curves[name]]

    yield f"| run | seeds that reach {TARGET:g} | mean real steps | median | share of none's mean |"
    yield "|---|--:|--:|--:|--:|"
    for name in curves:
        steps = needed(name)
        base = np.mean(needed("none")) if "none" in curves else np.nan
        yield (
            f"| {name} | {np.isfinite(steps).sum()} of {len(steps)} | {np.mean(steps):,.0f} "
            f"| {np.median(steps):,.0f} | {np.mean(steps) / base:.0%} |"
        )


def plot(curves, path):
    """Draws the mean curves, with their standard errors."""
    figure = Figure((13, 3.8), layout="constrained")
    axes = figure.subplots(1, 3, sharey=True)
    for panel, (title, names) in zip(axes, PANELS.items(), strict=True):
        for name in names:
            runs = np.array([[p for p in run if p[0] <= PRESET.steps] for run in curves[name]])
            steps = runs[0, :, 0] / 1000
            values = runs[:, :, 1]
            mean = values.mean(0)
            error = values.std(0, ddof=1) / len(values) ** 0.5
            (line,) = panel.plot(steps, mean, label=name)
            panel.fill_between(
                steps, mean - error, mean + error, alpha=0.15, color=line.get_color()
            )
        panel.axhline(TARGET, color="grey", linestyle=":")
        panel.set(title=title, xlabel="thousand real steps")
        panel.legend(fontsize="small", loc="lower right")
    figure.axes[0].set_ylabel("greedy return")
    figure.savefig(path, dpi=90)


def main():
    """Trains what has no curve yet, and then makes the table and the figure."""
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(AGENTS))
    parser.add_argument("--seeds", default="0-9")
    args = parser.parse_args()
    first, last = map(int, args.seeds.split("-"))
    curves = {}
    args.folder.mkdir(parents=True, exist_ok=True)
    for name in args.names or AGENTS:
        for seed in range(first, last + 1):
            path = args.folder / f"{name}-{seed}.json"
            if not path.exists():
                path.write_text(json.dumps(curve(AGENTS[name], seed)))
            curves.setdefault(name, []).append(json.loads(path.read_text()))
    print("\n".join(table(curves)))
    if not args.names:
        plot(curves, args.folder / "oracles.png")


if __name__ == "__main__":
    main()
