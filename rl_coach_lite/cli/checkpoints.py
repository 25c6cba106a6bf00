"""The commands that use a checkpoint: `evaluate`, `play`, `inspect` and `export`."""

import logging
from argparse import Namespace

from rl_coach_lite.api import evaluate as evaluate_api
from rl_coach_lite.api import inspect as inspect_api
from rl_coach_lite.api import play as play_api
from rl_coach_lite.api.inspect_data import inspect_data, is_data
from rl_coach_lite.cli.outcome import Outcome, evaluation_data, signal_status, table
from rl_coach_lite.core.jobs import Evaluation
from rl_coach_lite.graph.schedule import MARK_EPISODES

log = logging.getLogger(__name__)


def evaluate(args: Namespace) -> Outcome:
    """`coach evaluate`: scores a checkpoint."""
    evaluation = evaluate_api.evaluate(
        args.source,
        episodes=MARK_EPISODES if args.episodes is None else args.episodes,
        seed=_seed(args),
        deterministic=not args.stochastic,
        preset=args.preset,
        env=args.env,
        env_args=dict(args.env_arg),
        max_episode_steps=args.max_episode_steps,
        render=args.render,
        dump_gifs=args.dump_gifs,
        dump_mp4=args.dump_mp4,
        takes=args.takes,
        record=args.record,
        opponent=args.opponent,
        player=args.player,
        random_opening=args.random_opening or 0,
    )
    return _outcome_of(evaluation)


def play(args: Namespace) -> Outcome:
    """`coach play`: lets a person drive an environment, or the lower levels of a checkpoint."""
    episodes, signal = play_api.play(
        args.source,
        preset=args.preset,
        env=args.env,
        env_args=dict(args.env_arg),
        max_episode_steps=args.max_episode_steps,
        seed=_seed(args),
        record=args.record,
        episodes=args.episodes,
        fps=args.fps,
        player=args.player,
    )
    status = signal_status(signal)
    if not episodes:
        no_score = dict.fromkeys(Evaluation._fields) | {"episodes": 0}
        return Outcome(no_score, "No episode was finished.", status)
    return _outcome_of(Evaluation.of(episodes), status)


def inspect(args: Namespace) -> Outcome:
    """`coach inspect`: describes a run's checkpoints. It fails if one is damaged.

    It describes logged data too.
    """
    if args.more or is_data(args.source):
        return _inspect_data([args.source, *args.more])
    run = inspect_api.inspect(args.source)
    lines = [
        f"{run['preset']} at step {run['steps']} ({run['bytes'] / 1e6:.2f} MB)",
        f"Checkpoints: {', '.join(map(str, run['checkpoints']))}",
    ]
    if data := run.get("data"):
        lines.append(
            f"Data: {data['updates']:,} updates from {data['steps']:,} steps of "
            f"{', '.join(data['sources'])} (sha256 {data['sha256']})"
        )
    if run["best"] is not None:
        lines.append(f"Best evaluation: step {run['best']}")

    rows = [["level", "updates", "MB", "weights sha256"]]
    for level in run["levels"]:
        megabytes = f"{level['bytes'] / 1e6:.2f}"
        rows.append([level["name"], level["updates"], megabytes, level["weights_sha256"]])
    lines.append(table(rows))

    for damage in run["damaged"]:
        log.warning("The checkpoint at step %(steps)d is damaged: %(problem)s", damage)
    if not run["damaged"]:
        lines.append("Every hash verifies.")
    return Outcome(run, "\n".join(lines), status=1 if run["damaged"] else 0)


def _inspect_data(sources: list[str]) -> Outcome:
    data = inspect_data(sources)
    lengths = "{min} to {max} steps, {mean:.4g} on average".format(**data["episode_steps"])
    returns = "no rewards were logged"
    if data["returns"]:
        returns = "{min:.4g} to {max:.4g}, {mean:.4g} on average".format(**data["returns"])
    files = [["file", "format", "episodes", "steps"]]
    files += [list(file.values()) for file in data["files"]]
    lines = [
        f"{data['steps']:,} steps in {data['episodes']:,} episodes ({data['bytes'] / 1e6:.2f} MB)",
        f"Observations: {data['observation_space']}",
        f"Actions: {data['action_space']}",
        f"Episodes: {lengths}; {data['terminated']:,} terminated, {data['truncated']:,} cut off",
        f"Returns: {returns}",
        f"sha256: {data['sha256']}",
        table(files),
    ]
    return Outcome(data, "\n".join(lines))


def export(args: Namespace) -> Outcome:
    """`coach export`: writes a checkpoint's policy as ONNX files."""
    from rl_coach_lite.api.export import export_policy

    folder, files = export_policy(args.source, args.output, args.preset, args.only, args.player)
    return Outcome({"folder": folder, "files": files}, f"Wrote {', '.join(files)} in {folder}")


def _seed(args: Namespace) -> int:
    return 0 if args.seed is None else args.seed


def _outcome_of(score: Evaluation, status: int = 0) -> Outcome:
    from rl_coach_lite.reporting.progress import describe_with_skills

    text = f"{score.episodes} episodes: {describe_with_skills(score)}"
    return Outcome(evaluation_data(score), text, status)
