"""The command's flags."""

import argparse
import os
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from rl_coach_lite.cli.retired import RETIRED
from rl_coach_lite.config.values import parse_assignment, parse_count
from rl_coach_lite.core.errors import InputError, unknown
from rl_coach_lite.core.version import VERSION

COMMANDS = {
    "train": "train a preset (the default command)",
    "evaluate": "score a checkpoint",
    "play": "drive an environment from the keyboard, and record demonstrations",
    "inspect": "list a run's checkpoints and levels, and verify their hashes",
    "report": "compare runs in one page, picture or table",
    "sweep": "train presets over seeds and a grid of settings, and compare them",
    "show": "print every setting of a preset, with its meaning",
    "export": "write a policy as ONNX files",
    "list": "list the presets",
    "validate": "train presets against their own pass marks",
    "trainer": "learn from rollout workers over Redis",
    "rollout-worker": "collect transitions for a trainer over Redis",
    "status": "show a running trainer's workers and its last checkpoint",
    "deploy": "write Kubernetes manifests for a trainer, its workers and Redis",
}
SOURCE = "a run's folder or a store URL, with @STEP or @best for another than the newest"
MOST_SEEDS = 1000
REDIS_VARIABLE = "COACH_REDIS_URL"


class Parser(argparse.ArgumentParser):
    """Takes each long flag with dashes or with underscores, and reports errors in one line."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(allow_abbrev=False, **settings)

    def flag(self, *names: str, **settings: Any) -> None:
        self.add_argument(*names, **settings)

    def switch(self, *names: str, help: str) -> None:
        self.add_argument(*names, action="store_true", help=help)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]}. See: {self.prog} --help")

    def parse(self, words: Sequence[str]) -> argparse.Namespace:
        known = self._option_string_actions
        spelled = []
        for word in words:
            name, equals, value = word.partition("=")
            dashed = name.replace("_", "-")
            spelled.append(dashed + equals + value if dashed in known else word)
            # argparse would read an unknown "-lvx" as "-l vx".
            if name[:1] == "-" and dashed not in known and name.strip("-")[:1].isalpha():
                glued = name[:2] in known and name[2:].isdigit()
                if dashed in RETIRED:
                    raise InputError(f"RL Coach's {name} is not supported. {RETIRED[dashed]}")
                if not glued and " " not in name:
                    raise unknown("flag", name, known)
        return self.parse_intermixed_args(spelled)


def _reader(parse: Callable[[str], Any]) -> Callable[[str], Any]:
    def read(text: str) -> Any:
        try:
            return parse(text)
        except InputError as error:
            raise argparse.ArgumentTypeError(str(error).rstrip(".")) from None

    return read


def _seeds(text: str) -> list[int]:
    ranges = [[parse_count(end) for end in part.split("-", 1)] for part in text.split(",")]
    if any(ends[0] > ends[-1] for ends in ranges):
        raise InputError(f"{text!r} is not a list of seeds such as 0-2 or 0,5.")
    if sum(ends[-1] - ends[0] + 1 for ends in ranges) > MOST_SEEDS:
        raise InputError(f"{text!r} is more than {MOST_SEEDS:,} seeds.")
    return [seed for ends in ranges for seed in range(ends[0], ends[-1] + 1)]


COUNT: dict[str, Any] = {"type": _reader(parse_count), "metavar": "N"}


def parse(words: Sequence[str]) -> tuple[str, argparse.Namespace]:
    command, named = "train", bool(words) and not words[0].startswith("-")
    if named:
        command, *words = words
        if command.replace("_", "-") not in COMMANDS:
            raise unknown("command", command, COMMANDS)
        command = command.replace("_", "-")
    listing = "\n".join(f"  {name:16}{summary}" for name, summary in COMMANDS.items())
    parser = Parser(
        prog=f"coach {command}" if named else "coach",
        usage=None if named else "coach [COMMAND] [flags]",
        description=COMMANDS[command] if named else f"commands:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.flag("--version", action="version", version=f"rl_coach_lite {VERSION}")
    parser.switch("--json", help="one JSON object on stdout; everything else on stderr")
    for add in _FLAGS[command]:
        add(parser)
    return command, parser.parse(words if words or named else ["--help"])


def _preset(parser: Parser) -> None:
    parser.flag("-p", "--preset", metavar="NAME|FILE.py", help="a preset's name, or its file")
    _level(parser)


def _level(parser: Parser) -> None:
    parser.flag(
        "-lvl",
        "--level",
        "--env",
        dest="env",
        metavar="ENV",
        help="another environment: a Gymnasium id, module:Name or file.py:Name",
    )


def _environment(parser: Parser) -> None:
    parser.flag(
        "--env-arg",
        action="append",
        default=[],
        type=_reader(parse_assignment),
        metavar="K=V",
        help="a keyword argument of the environment; repeatable",
    )
    parser.flag("--max-episode-steps", **COUNT, help="a time limit for any environment")


def _seed(parser: Parser) -> None:
    parser.flag("--seed", **COUNT, help="the seed (default 0)")


def _viewing(parser: Parser) -> None:
    parser.switch("-r", "--render", help="show episodes in a window")
    parser.switch("-dg", "--dump-gifs", help="record each evaluation's first episode as a GIF")
    parser.switch("-dm", "--dump-mp4", help="the same, as an MP4")


def _profile(parser: Parser) -> None:
    parser.switch("--profile", help="print where the run's time went")


def _board(parser: Parser) -> None:
    parser.switch("-tb", "--tensorboard", help="write TensorBoard events in the run's folder")


def _folder(parser: Parser) -> None:
    parser.flag(
        "-ep", "--experiment-path", default="experiments", metavar="DIR", help="holds the runs"
    )


def _name(parser: Parser) -> None:
    parser.flag(
        "-e", "--experiment-name", metavar="NAME", help="the run's name; an existing run resumes"
    )


def _workers(parser: Parser) -> None:
    parser.flag("-n", "--num-workers", **COUNT, default=0, help="rollout workers, a slot each")


def _changes(parser: Parser) -> None:
    parser.flag("--steps", **COUNT, help="the total budget in environment steps")
    parser.flag(
        "-cp",
        "--custom-parameter",
        action="append",
        default=[],
        metavar="'a.b=1; c=2'",
        help="override settings of the preset; repeatable",
    )


def _target(parser: Parser) -> None:
    parser.switch("-asc", "--apply-stop-condition", help="stop once the preset's mark is confirmed")


def _run(parser: Parser) -> None:
    _changes(parser)
    parser.flag("--eval-episodes", **COUNT, help="of the closing evaluation; 0 turns off all")
    _target(parser)
    parser.flag("--store", metavar="URL", help="where checkpoints live: a folder or s3://...")
    parser.flag("-s", "--checkpoint-save-secs", type=float, metavar="T", help="checkpoint period")
    parser.flag("--checkpoint-steps", **COUNT, help="the same, in steps")
    parser.flag("-crd", "--checkpoint-restore-dir", metavar="SOURCE", help=f"start from {SOURCE}")
    parser.switch("--weights-only", help="with -crd, take only the networks and filters")


def _waiting(parser: Parser) -> None:
    parser.flag(
        "--worker-timeout",
        "--timeout",
        type=float,
        default=600,
        metavar="T",
        help="seconds without anyone to work with before giving up (default 600)",
    )


def _redis(parser: Parser) -> None:
    parser.flag(
        "--redis",
        default=os.environ.get(REDIS_VARIABLE),
        metavar="URL",
        help=f"redis:// or rediss://, with any password (default ${REDIS_VARIABLE})",
    )


def _train(parser: Parser) -> None:
    parser.flag("--redis", metavar="URL", help="reach the workers of -n through this server")
    parser.flag("--launcher", default="local", help="what starts the workers: local or ray")
    parser.flag("--ray-address", metavar="A", help="the Ray cluster (default: a local one)")
    parser.switch("-l", "--list", help="list the presets")
    parser.switch("--evaluate", help="with -crd, only score that checkpoint")


def _source(parser: Parser) -> None:
    parser.flag("source", metavar="SOURCE", help=SOURCE)


def _scoring(parser: Parser) -> None:
    parser.flag("--episodes", **COUNT, help="episodes to score (default 100)")
    parser.switch("--stochastic", help="score with exploration noise")
    parser.flag("--takes", metavar="DIR", help="save each episode as a GIF, listed in takes.csv")
    _record(parser)


def _record(parser: Parser) -> None:
    parser.flag("--record", metavar="DIR", help="add the episodes to this Minari dataset")


def _play(parser: Parser) -> None:
    parser.flag("source", nargs="?", metavar="SOURCE", help="a run whose top level you replace")
    parser.flag("--episodes", **COUNT, help="stop after this many (default: at Escape)")
    parser.flag("--fps", type=float, help="steps a second (default: the environment's)")


def _validate(parser: Parser) -> None:
    parser.flag("presets", nargs="*", metavar="PRESET", help="default: all that have a mark")
    parser.flag("-ep", "--experiment-path", metavar="DIR", help="keep the runs here")


def _several_seeds(parser: Parser) -> None:
    parser.flag(
        "--seeds", "--seed", type=_reader(_seeds), default=[0], help="such as 0-2 (default 0)"
    )


def _sweep(parser: Parser) -> None:
    parser.flag("-p", "--preset", action="append", required=True, help="repeatable")
    parser.flag(
        "--grid", action="append", default=[], metavar="'a.b=1,2'", help="values to try; repeatable"
    )
    parser.flag("-j", "--jobs", **COUNT, help="runs at a time (default: one for each core)")
    parser.flag(
        "--episodes", "--eval-episodes", **COUNT, default=100, help="to score each run on (100)"
    )


def _show(parser: Parser) -> None:
    parser.flag("preset", metavar="PRESET", help="a preset's name, or its file")


def _report(parser: Parser) -> None:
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


def _rollouts(parser: Parser) -> None:
    parser.flag("--rollouts", **COUNT, default=4, help="groups to film for the page (default 4)")


def _export(parser: Parser) -> None:
    parser.flag("--format", default="onnx", type=str.lower, choices=["onnx"], help="the default")
    parser.flag("-o", "--output", required=True, metavar="DIR", help="a folder for the files")
    parser.flag("--only", action="append", default=[], metavar="LEVEL", help="repeatable")
    parser.flag("-p", "--preset", metavar="FILE.py", help="if the levels use your own code")


def _worker(parser: Parser) -> None:
    parser.flag("--worker-id", **COUNT, help="its slot, from 0 (default: any free one)")


def _status(parser: Parser) -> None:
    parser.flag("folder", nargs="?", metavar="RUN", help="the run's folder, in place of -e")
    parser.flag("-e", "--experiment-name", metavar="NAME", help="the run's name")
    parser.flag(
        "--redis", metavar="URL", help=f"the run's Redis server (default ${REDIS_VARIABLE})"
    )


def _deploy(parser: Parser) -> None:
    parser.flag("--image", default=f"rl-coach-lite:{VERSION}", help="the trainer's image")
    parser.flag("--worker-image", help="the workers' image (default: the trainer's)")
    parser.flag("--namespace", help="the Kubernetes namespace")
    parser.flag("--secret", help="the Secret with REDIS_PASSWORD and AWS_* (default NAME-secrets)")
    parser.flag("-o", "--output", metavar="FILE", help="default: standard output")


_TRAINING = (
    _preset,
    _environment,
    _seed,
    _run,
    _folder,
    _name,
    _workers,
    _waiting,
    _viewing,
    _board,
    _profile,
)
_FLAGS: dict[str, Sequence[Callable[[Parser], None]]] = {
    "train": (*_TRAINING, _train, _scoring),
    "evaluate": (_source, _scoring, _preset, _environment, _seed, _viewing),
    "play": (_play, _preset, _environment, _seed, _record),
    "inspect": (_source,),
    "report": (_report, _rollouts),
    "sweep": (
        *(_sweep, _several_seeds, _level, _environment, _changes, _target),
        *(_folder, _name, _board, _rollouts),
    ),
    "show": (_show, _level, _environment, _changes),
    "export": (_source, _export),
    "list": (),
    "validate": (_validate, _several_seeds, _workers),
    "trainer": (*_TRAINING, _redis),
    "rollout-worker": (_redis, _name, _worker, _waiting, _preset),
    "status": (_status, _folder),
    "deploy": (_preset, _environment, _seed, _run, _name, _workers, _waiting, _deploy),
}
