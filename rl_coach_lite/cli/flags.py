"""The flags of each command: a `for_` function per command, then the groups that they share."""

import os
from typing import Any

from rl_coach_lite.cli.parser import Parser, flag_type, parse_seeds
from rl_coach_lite.config.values import parse_assignment, parse_count
from rl_coach_lite.core.version import VERSION

REDIS_VARIABLE = "COACH_REDIS_URL"
SOURCE_HELP = "a run's folder or a store URL, with @STEP or @best for another than the newest"
COUNT: dict[str, Any] = {"type": flag_type(parse_count), "metavar": "N"}


def for_train(parser: Parser) -> None:
    """Adds the flags of `coach train`."""
    _add_training(parser)
    parser.flag("--redis", metavar="URL", help="reach the workers of -n through this server")
    parser.flag("--launcher", default="local", help="what starts the workers: local or ray")
    parser.flag("--ray-address", metavar="A", help="the Ray cluster (default: a local one)")
    parser.switch("-l", "--list", help="list the presets")
    parser.switch("--evaluate", help="with -crd, only score that checkpoint")
    _add_scoring(parser)


def for_evaluate(parser: Parser) -> None:
    """Adds the flags of `coach evaluate`."""
    _add_source(parser)
    _add_scoring(parser)
    _add_preset(parser)
    _add_env_settings(parser)
    _add_seed(parser)
    _add_viewing(parser)


def for_play(parser: Parser) -> None:
    """Adds the flags of `coach play`."""
    parser.flag("source", nargs="?", metavar="SOURCE", help="a run whose top level you replace")
    parser.flag("--episodes", **COUNT, help="stop after this many (default: at Escape)")
    parser.flag("--fps", type=float, help="steps a second (default: the environment's)")
    _add_preset(parser)
    _add_env_settings(parser)
    _add_seed(parser)
    _add_record(parser)
    parser.flag("--player", metavar="NAME", help="in a game, the one you are (default: the first)")


def for_inspect(parser: Parser) -> None:
    """Adds the flags of `coach inspect`."""
    parser.flag("source", metavar="SOURCE", help=f"{SOURCE_HELP}; or logged data, as for --data")
    parser.flag("more", nargs="*", metavar="SOURCE", help="more files of the same data")


def for_report(parser: Parser) -> None:
    """Adds the flags of `coach report`."""
    parser.flag(
        "runs", nargs="+", metavar="[LABEL=]RUN", help="a run, a folder of runs, a store or a glob"
    )
    parser.flag(
        "-o", "--output", default="report.html", metavar="FILE", help=".html .png .svg .pdf or .csv"
    )
    parser.flag(
        "-p", "--preset", action="append", default=[], help="your own, for rollouts; repeatable"
    )
    parser.flag("-lvl", "--level", "--env", dest="env", help="your own, for rollouts")
    _add_rollouts(parser)


def for_sweep(parser: Parser) -> None:
    """Adds the flags of `coach sweep`."""
    parser.flag("-p", "--preset", action="append", required=True, help="a preset; repeatable")
    parser.flag(
        "--grid", action="append", default=[], metavar="'a.b=1,2'", help="values to try; repeatable"
    )
    parser.flag("-j", "--jobs", **COUNT, help="runs at a time (default: one for each core)")
    parser.flag(
        "--episodes",
        "--eval-episodes",
        **COUNT,
        default=100,
        help="episodes to score each run on (default 100)",
    )
    _add_seeds(parser)
    _add_env_choice(parser)
    _add_env_settings(parser)
    _add_overrides(parser)
    _add_stop_condition(parser)
    _add_experiment_path(parser)
    _add_experiment_name(parser)
    _add_tensorboard(parser)
    _add_rollouts(parser)


def for_show(parser: Parser) -> None:
    """Adds the flags of `coach show`."""
    parser.flag("preset", metavar="PRESET", help="a preset's name, or its file")
    _add_env_choice(parser)
    _add_env_settings(parser)
    _add_overrides(parser)


def for_export(parser: Parser) -> None:
    """Adds the flags of `coach export`."""
    _add_source(parser)
    parser.flag(
        "--format",
        default="onnx",
        type=str.lower,
        choices=["onnx"],
        help="the format (default onnx)",
    )
    parser.flag("-o", "--output", required=True, metavar="DIR", help="a folder for the files")
    parser.flag(
        "--only", action="append", default=[], metavar="LEVEL", help="a level to export; repeatable"
    )
    parser.flag("--player", metavar="NAME", help="in a game with several policies, whose")
    parser.flag("-p", "--preset", metavar="FILE.py", help="if the levels use your own code")


def for_list(parser: Parser) -> None:
    """`coach list` has no flags of its own."""


def for_validate(parser: Parser) -> None:
    """Adds the flags of `coach validate`."""
    parser.flag("presets", nargs="*", metavar="PRESET", help="default: all that have a mark")
    parser.flag("-ep", "--experiment-path", metavar="DIR", help="keep the runs here")
    _add_seeds(parser)
    _add_workers(parser)


def for_trainer(parser: Parser) -> None:
    """Adds the flags of `coach trainer`."""
    _add_training(parser)
    _add_redis(parser)


def for_rollout_worker(parser: Parser) -> None:
    """Adds the flags of `coach rollout-worker`."""
    _add_redis(parser)
    _add_experiment_name(parser)
    parser.flag("--worker-id", **COUNT, help="its slot, from 0 (default: any free one)")
    _add_worker_timeout(parser)
    _add_preset(parser)


def for_status(parser: Parser) -> None:
    """Adds the flags of `coach status`."""
    parser.flag("folder", nargs="?", metavar="RUN", help="the run's folder, in place of -e")
    parser.flag("-e", "--experiment-name", metavar="NAME", help="the run's name")
    parser.flag(
        "--redis", metavar="URL", help=f"the run's Redis server (default ${REDIS_VARIABLE})"
    )
    _add_experiment_path(parser)


def for_deploy(parser: Parser) -> None:
    """Adds the flags of `coach deploy`."""
    _add_preset(parser)
    _add_env_settings(parser)
    _add_seed(parser)
    _add_run_settings(parser)
    _add_experiment_name(parser)
    _add_workers(parser)
    _add_worker_timeout(parser)
    parser.flag("--image", default=f"rl-coach-lite:{VERSION}", help="the trainer's image")
    parser.flag("--worker-image", help="the workers' image (default: the trainer's)")
    parser.flag("--namespace", help="the Kubernetes namespace")
    parser.flag("--secret", help="the Secret with REDIS_PASSWORD and AWS_* (default NAME-secrets)")
    parser.flag("-o", "--output", metavar="FILE", help="default: standard output")


def _add_training(parser: Parser) -> None:
    _add_preset(parser)
    _add_env_settings(parser)
    _add_seed(parser)
    _add_run_settings(parser)
    _add_experiment_path(parser)
    _add_experiment_name(parser)
    _add_workers(parser)
    _add_worker_timeout(parser)
    _add_viewing(parser)
    _add_tensorboard(parser)
    _add_profile(parser)


def _add_preset(parser: Parser) -> None:
    parser.flag("-p", "--preset", metavar="NAME|FILE.py", help="a preset's name, or its file")
    _add_env_choice(parser)


def _add_env_choice(parser: Parser) -> None:
    parser.flag(
        "-lvl",
        "--level",
        "--env",
        dest="env",
        metavar="ENV",
        help="another environment: a Gymnasium id or short name, module:Name or file.py:Name",
    )


def _add_env_settings(parser: Parser) -> None:
    parser.flag(
        "--env-arg",
        action="append",
        default=[],
        type=flag_type(parse_assignment),
        metavar="K=V",
        help="a keyword argument of the environment; repeatable",
    )
    parser.flag("--max-episode-steps", **COUNT, help="a time limit for any environment")


def _add_seed(parser: Parser) -> None:
    parser.flag("--seed", **COUNT, help="the seed (default 0)")


def _add_viewing(parser: Parser) -> None:
    parser.switch("-r", "--render", help="show episodes in a window")
    parser.switch("-dg", "--dump-gifs", help="record each evaluation's first episode as a GIF")
    parser.switch("-dm", "--dump-mp4", help="the same, as an MP4")


def _add_profile(parser: Parser) -> None:
    parser.switch("--profile", help="print where the run's time went")


def _add_tensorboard(parser: Parser) -> None:
    parser.switch("-tb", "--tensorboard", help="write TensorBoard events in the run's folder")


def _add_experiment_path(parser: Parser) -> None:
    parser.flag(
        "-ep", "--experiment-path", default="experiments", metavar="DIR", help="the folder of runs"
    )


def _add_experiment_name(parser: Parser) -> None:
    parser.flag(
        "-e", "--experiment-name", metavar="NAME", help="the run's name; an existing run resumes"
    )


def _add_workers(parser: Parser) -> None:
    parser.flag("-n", "--num-workers", **COUNT, default=0, help="rollout workers, a slot each")


def _add_overrides(parser: Parser) -> None:
    parser.flag("--steps", **COUNT, help="the total budget in environment steps")
    parser.flag(
        "--data",
        action="extend",
        nargs="+",
        metavar="SOURCE",
        help="logged episodes to learn from first: .npz, HDF5, Minari, a folder or s3://...",
    )
    parser.flag("--updates", **COUNT, help="the total budget in updates from --data")
    parser.flag(
        "-cp",
        "--custom-parameter",
        action="append",
        default=[],
        metavar="'a.b=1; c=2'",
        help="override settings of the preset; repeatable",
    )


def _add_stop_condition(parser: Parser) -> None:
    parser.switch("-asc", "--apply-stop-condition", help="stop once the preset's mark is confirmed")


def _add_run_settings(parser: Parser) -> None:
    _add_overrides(parser)
    parser.flag(
        "--eval-episodes", **COUNT, help="episodes of the closing evaluation; 0: none at all"
    )
    _add_stop_condition(parser)
    parser.flag("--store", metavar="URL", help="where checkpoints live: a folder or s3://...")
    parser.flag(
        "-s", "--checkpoint-save-secs", type=float, metavar="T", help="seconds between checkpoints"
    )
    parser.flag("--checkpoint-steps", **COUNT, help="steps between checkpoints")
    parser.flag(
        "-crd", "--checkpoint-restore-dir", metavar="SOURCE", help=f"start from {SOURCE_HELP}"
    )
    parser.switch("--weights-only", help="with -crd, take only the networks and filters")


def _add_worker_timeout(parser: Parser) -> None:
    parser.flag(
        "--worker-timeout",
        "--timeout",
        type=float,
        default=600,
        metavar="T",
        help="seconds to wait for a trainer or a worker (default 600)",
    )


def _add_redis(parser: Parser) -> None:
    parser.flag(
        "--redis",
        default=os.environ.get(REDIS_VARIABLE),
        metavar="URL",
        help=f"redis:// or rediss://, with any password (default ${REDIS_VARIABLE})",
    )


def _add_source(parser: Parser) -> None:
    parser.flag("source", metavar="SOURCE", help=SOURCE_HELP)


def _add_scoring(parser: Parser) -> None:
    parser.flag("--episodes", **COUNT, help="episodes to score (default 100)")
    parser.switch("--stochastic", help="score with exploration noise")
    parser.flag("--takes", metavar="DIR", help="save each episode as a GIF, listed in takes.csv")
    parser.flag(
        "--opponent", metavar="WHO", help="in a game: random, a SOURCE, or FILE.py:function"
    )
    parser.flag("--player", metavar="NAME", help="take only this player's side against it")
    parser.flag("--random-opening", **COUNT, help="begin each game with up to N random steps")
    _add_record(parser)


def _add_record(parser: Parser) -> None:
    parser.flag("--record", metavar="DIR", help="add the episodes to this Minari dataset")


def _add_seeds(parser: Parser) -> None:
    parser.flag(
        "--seeds",
        "--seed",
        type=flag_type(parse_seeds),
        default=[0],
        help="such as 0-2 (default 0)",
    )


def _add_rollouts(parser: Parser) -> None:
    parser.flag("--rollouts", **COUNT, default=4, help="groups to show an episode of (default 4)")
