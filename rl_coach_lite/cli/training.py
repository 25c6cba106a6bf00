"""The commands that train: `train`, and its two halves, `trainer` and `rollout-worker`."""

import logging
import shlex
from argparse import Namespace
from typing import Any

from rl_coach_lite.api import train as train_api
from rl_coach_lite.cli.checkpoints import evaluate
from rl_coach_lite.cli.outcome import Outcome, evaluation_data, signal_status, table
from rl_coach_lite.cli.presets import list_presets
from rl_coach_lite.config.lookup import find_preset
from rl_coach_lite.core.errors import InputError, without_secrets
from rl_coach_lite.graph.events import Listener, RunStart
from rl_coach_lite.runs.result import Stopped, TrainResult

log = logging.getLogger(__name__)


def train(args: Namespace) -> Outcome:
    """`coach train`. As in RL Coach, `-l` lists the presets and `--evaluate` only evaluates."""
    if args.list:
        return list_presets(args)
    if args.evaluate:
        return _evaluate_only(args)
    if args.episodes is not None or args.stochastic or args.takes or args.record:
        raise InputError("--episodes, --stochastic, --takes and --record go with --evaluate.")
    if args.opponent or args.player or args.random_opening:
        raise InputError(
            "--opponent, --player and --random-opening go with --evaluate. For training, set "
            "self_play or opponent with -cp."
        )
    return _train(args, launcher=args.launcher, ray_address=args.ray_address)


def trainer(args: Namespace) -> Outcome:
    """`coach trainer`: trains with workers that something else starts."""
    return _train(args, launcher=None)


def rollout_worker(args: Namespace) -> Outcome:
    """`coach rollout-worker`: runs a trainer's jobs until the run ends."""
    from rl_coach_lite.distributed.redis_worker import serve

    if not (args.redis and args.experiment_name):
        raise InputError("A worker meets its trainer by --redis URL and -e NAME. Give both.")
    preset = find_preset(args.preset) if args.preset else None
    jobs, signal = serve(
        args.redis, args.experiment_name, args.worker_id, args.worker_timeout, preset, args.env
    )
    return Outcome({"jobs": jobs}, "", signal_status(signal))


class _ResumeHint(Listener):
    """Logs the run's folder when it starts, and the command that resumes it."""

    def __init__(self, args: Namespace) -> None:
        self._args = args

    def on_start(self, run: RunStart) -> None:
        words = ["coach", *map(without_secrets, self._args.words)]
        if not self._args.experiment_name:
            words += ["-e", run.folder.name]
        log.info("Run: %s\nTo resume: %s", run.folder, shlex.join(words))


def _evaluate_only(args: Namespace) -> Outcome:
    if not args.checkpoint_restore_dir:
        raise InputError("--evaluate needs -crd SOURCE.")
    if args.custom_parameter:
        log.warning("-cp is ignored: --evaluate uses the checkpoint's own settings.")
    args.source = args.checkpoint_restore_dir
    if args.episodes is None:
        args.episodes = args.eval_episodes
    return evaluate(args)


def _train(args: Namespace, **launch: Any) -> Outcome:
    from rl_coach_lite.reporting.progress import ProgressDisplay

    if not args.preset:
        raise InputError("Name a preset with -p. `coach list` shows them.")
    try:
        result = train_api.train(
            args.preset,
            env=args.env,
            env_args=dict(args.env_arg),
            max_episode_steps=args.max_episode_steps,
            overrides=args.custom_parameter,
            steps=args.steps,
            data=args.data,
            updates=args.updates,
            seed=args.seed,
            eval_episodes=args.eval_episodes,
            apply_stop_condition=args.apply_stop_condition,
            experiment_path=args.experiment_path,
            experiment_name=args.experiment_name,
            store=args.store,
            checkpoint_save_secs=args.checkpoint_save_secs,
            checkpoint_steps=args.checkpoint_steps,
            restore=args.checkpoint_restore_dir,
            weights_only=args.weights_only,
            num_workers=args.num_workers,
            redis=args.redis,
            worker_timeout=args.worker_timeout,
            render=args.render,
            dump_gifs=args.dump_gifs,
            dump_mp4=args.dump_mp4,
            tensorboard=args.tensorboard,
            listeners=[_ResumeHint(args), ProgressDisplay()],
            **launch,
        )
    except Stopped as stopped:
        status = signal_status(stopped.signal)
        if stopped.result is None:
            return Outcome({}, "Stopped before training began.", status)
        return _outcome_of(stopped.result, status, args.profile)
    return _outcome_of(result, 0, args.profile)


def _outcome_of(result: TrainResult, status: int, with_profile: bool) -> Outcome:
    from rl_coach_lite.reporting.progress import describe_with_skills

    data = {**vars(result), "run": str(result.run)}
    ending = "Stopped with a checkpoint" if status else "Done"
    amounts = []
    if result.updates:
        amounts.append(f"{result.updates:,} updates from the data")
    if result.steps or not result.updates:
        amounts.append(
            f"{result.steps:,} steps and {result.episodes:,} episodes "
            f"({result.steps_per_second:,.0f} steps/s)"
        )
    lines = [f"{ending} at {', then '.join(amounts)}: {result.run}"]
    if evaluation := result.evaluation:
        data["evaluation"] = evaluation_data(evaluation)
        score = describe_with_skills(evaluation)
        lines.append(f"Evaluation over {evaluation.episodes} episodes: {score}")
    if with_profile:
        lines.append(_profile_table(result.profile))
    return Outcome(data, "\n".join(lines), status)


def _profile_table(profile: dict[str, float]) -> str:
    total = sum(profile.values())
    rows = [["", " seconds", "share"]]
    for part, seconds in profile.items():
        rows.append([part, f"{seconds:8.2f}", f"{seconds / total:5.0%}"])
    return table(rows)
