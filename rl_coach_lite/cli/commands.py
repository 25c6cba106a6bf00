"""Each command takes its parsed flags, calls down, and says what came of it."""

import logging
import shlex
import tempfile
from argparse import Namespace
from collections.abc import Callable
from typing import Any

from rl_coach_lite.api import evaluate as evaluate_api
from rl_coach_lite.api import inspect as inspect_api
from rl_coach_lite.api import play as play_api
from rl_coach_lite.api import train as train_api
from rl_coach_lite.cli import comparing
from rl_coach_lite.cli.outcome import Outcome, table
from rl_coach_lite.cli.status import show_status
from rl_coach_lite.config.lookup import find_preset, preset_names
from rl_coach_lite.core.errors import InputError, without_secrets
from rl_coach_lite.core.jobs import Evaluation
from rl_coach_lite.graph.events import Listener, RunStart
from rl_coach_lite.graph.schedule import MARK_EPISODES

log = logging.getLogger(__name__)


class _Announcer(Listener):
    def __init__(self, args: Namespace) -> None:
        self._args = args

    def on_start(self, run: RunStart) -> None:
        words = ["coach", *map(without_secrets, self._args.words)]
        if not self._args.experiment_name:
            words += ["-e", run.folder.name]
        log.info("Run: %s\nTo resume: %s", run.folder, shlex.join(words))


def _shared(args: Namespace) -> dict[str, Any]:
    names = ("env", "max_episode_steps", "render", "dump_gifs", "dump_mp4")
    return {"env_args": dict(args.env_arg), **{name: getattr(args, name) for name in names}}


def train(args: Namespace) -> Outcome:
    if args.list:
        return list_presets(args)
    if args.evaluate:
        if not args.checkpoint_restore_dir:
            raise InputError("--evaluate needs -crd SOURCE.")
        if args.custom_parameter:
            log.warning("-cp is ignored: --evaluate uses the checkpoint's own settings.")
        args.source = args.checkpoint_restore_dir
        args.episodes = args.eval_episodes if args.episodes is None else args.episodes
        return evaluate(args)
    if args.episodes is not None or args.stochastic or args.takes or args.record:
        raise InputError("--episodes, --stochastic, --takes and --record go with --evaluate.")
    return _train(args, launcher=args.launcher, ray_address=args.ray_address)


def trainer(args: Namespace) -> Outcome:
    return _train(args, launcher=None)


def _train(args: Namespace, **placement: Any) -> Outcome:
    from rl_coach_lite.reporting.progress import ProgressDisplay, describe

    if not args.preset:
        raise InputError("Name a preset with -p. `coach list` shows them.")
    names = (
        *("steps", "seed", "eval_episodes", "apply_stop_condition", "experiment_path"),
        *("experiment_name", "store", "checkpoint_save_secs", "checkpoint_steps", "weights_only"),
        *("num_workers", "redis", "worker_timeout", "tensorboard"),
    )
    status = 0
    try:
        result = train_api.train(
            args.preset,
            overrides=args.custom_parameter,
            restore=args.checkpoint_restore_dir,
            listeners=[_Announcer(args), ProgressDisplay()],
            **{name: getattr(args, name) for name in names},
            **_shared(args),
            **placement,
        )
    except train_api.Stopped as stopped:
        status = 128 + stopped.signal
        if stopped.result is None:
            return Outcome({}, "Stopped before training began.", status)
        result = stopped.result
    text = (
        f"{'Stopped with a checkpoint' if status else 'Done'} at {result.steps:,} steps and "
        f"{result.episodes:,} episodes ({result.steps_per_second:,.0f} steps/s): {result.run}"
    )
    if evaluation := result.evaluation:
        text += f"\nEvaluation over {evaluation.episodes} episodes: {describe(evaluation)}"
    if args.profile:
        total = sum(result.profile.values())
        shares = [[part, f"{s:8.2f}", f"{s / total:5.0%}"] for part, s in result.profile.items()]
        text += "\n" + table([["", " seconds", "share"], *shares])
    data = {"run": str(result.run), "evaluation": evaluation and evaluation._asdict()}
    return Outcome({**vars(result), **data}, text, status)


def evaluate(args: Namespace) -> Outcome:
    from rl_coach_lite.reporting.progress import describe

    evaluation = evaluate_api.evaluate(
        args.source,
        episodes=MARK_EPISODES if args.episodes is None else args.episodes,
        seed=args.seed or 0,
        deterministic=not args.stochastic,
        preset=args.preset,
        takes=args.takes,
        record=args.record,
        **_shared(args),
    )
    return Outcome(evaluation._asdict(), f"{evaluation.episodes} episodes: {describe(evaluation)}")


def play(args: Namespace) -> Outcome:
    from rl_coach_lite.reporting.progress import describe

    names = ("preset", "env", "max_episode_steps", "record", "episodes", "fps")
    given = {name: getattr(args, name) for name in names}
    played, signal = play_api.play(
        args.source, env_args=dict(args.env_arg), seed=args.seed or 0, **given
    )
    status = signal and 128 + signal
    if not played:
        return Outcome(
            dict.fromkeys(Evaluation._fields) | {"episodes": 0}, "No episode was finished.", status
        )
    score = Evaluation.of(played)
    return Outcome(score._asdict(), f"{score.episodes} episodes: {describe(score)}", status)


def inspect(args: Namespace) -> Outcome:
    found = inspect_api.inspect(args.source)
    levels = [
        [level["name"], level["updates"], f"{level['bytes'] / 1e6:.2f}", level["weights_sha256"]]
        for level in found["levels"]
    ]
    lines = [
        f"{found['preset']} at step {found['steps']} ({found['bytes'] / 1e6:.2f} MB)",
        f"Checkpoints: {', '.join(map(str, found['checkpoints']))}",
        *([f"Best evaluation: step {found['best']}"] if found["best"] is not None else []),
        table([["level", "updates", "MB", "weights sha256"], *levels]),
    ]
    for damage in found["damaged"]:
        log.warning("The checkpoint at step %(steps)d is damaged: %(problem)s", damage)
    if not found["damaged"]:
        lines.append("Every hash verifies.")
    return Outcome(found, "\n".join(lines), int(bool(found["damaged"])))


def export(args: Namespace) -> Outcome:
    from rl_coach_lite.api.export import export_policy

    folder, files = export_policy(args.source, args.output, args.preset, args.only)
    return Outcome({"folder": folder, "files": files}, f"Wrote {', '.join(files)} in {folder}")


def list_presets(args: Namespace) -> Outcome:
    presets = [
        {
            "name": name,
            "env": preset.env.name,
            "steps": preset.steps,
            "mark": preset.mark and dict(preset.mark),
            "summary": summary,
        }
        for name, preset, summary, _ in map(find_preset, preset_names())
    ]
    rows = [[preset["name"], preset["env"], preset["summary"]] for preset in presets]
    return Outcome({"presets": presets}, table(rows))


def validate(args: Namespace) -> Outcome:
    from rl_coach_lite.reporting.progress import ProgressDisplay, describe

    presets = [(source, find_preset(source)) for source in args.presets or preset_names()]
    results, rows = [], []
    for _, found in presets:
        if found.preset.mark is None and args.presets:
            raise InputError(f"{found.name} has no mark to validate against.")
    with tempfile.TemporaryDirectory() as scratch:
        for source, (name, preset, _, _) in presets:
            for seed in args.seeds if preset.mark else ():
                log.info("%s, seed %d: needs %s", name, seed, preset.mark)
                result = train_api.train(
                    source,
                    seed=seed,
                    eval_episodes=preset.mark.episodes if preset.mark else None,
                    experiment_path=args.experiment_path or scratch,
                    num_workers=args.num_workers,
                    listeners=[ProgressDisplay()],
                )
                assert preset.mark and result.evaluation
                passed = preset.mark.met_by(result.evaluation)
                seconds = result.steps / result.steps_per_second
                results.append(
                    {"preset": name, "seed": seed, "steps": result.steps, "seconds": seconds}
                    | {"evaluation": result.evaluation._asdict(), "passed": passed}
                )
                verdict = "pass" if passed else "MISS"
                score = describe(result.evaluation)
                rows.append(
                    [name, seed, result.steps, f"{seconds:.0f}", score, preset.mark, verdict]
                )
    passed = all(result["passed"] for result in results)
    header = ["preset", "seed", "steps", "seconds", "score", "mark", ""]
    return Outcome({"passed": passed, "results": results}, table([header, *rows]), int(not passed))


def rollout_worker(args: Namespace) -> Outcome:
    from rl_coach_lite.distributed.redis_worker import serve

    if not (args.redis and args.experiment_name):
        raise InputError("A worker meets its trainer by --redis URL and -e NAME. Give both.")
    own = find_preset(args.preset) if args.preset else None
    jobs, signal = serve(
        args.redis, args.experiment_name, args.worker_id, args.worker_timeout, own, args.env
    )
    return Outcome({"jobs": jobs}, "", signal and 128 + signal)


def deploy(args: Namespace) -> Outcome:
    from rl_coach_lite.cli.deploy import write_manifests

    return Outcome(*write_manifests(args))


COMMANDS: dict[str, Callable[[Namespace], Outcome]] = {
    "train": train,
    "evaluate": evaluate,
    "play": play,
    "inspect": inspect,
    "report": comparing.report,
    "sweep": comparing.sweep,
    "show": comparing.show,
    "export": export,
    "list": list_presets,
    "validate": validate,
    "trainer": trainer,
    "rollout-worker": rollout_worker,
    "status": show_status,
    "deploy": deploy,
}
