"""The table of commands, and the reading of a command line.

To add a command, write its flags in `flags.py` and its function in this package, and list it here.
"""

import argparse
from collections.abc import Callable, Sequence
from typing import NamedTuple

from rl_coach_lite.cli import checkpoints, comparing, flags, presets, status, training
from rl_coach_lite.cli.outcome import Outcome
from rl_coach_lite.cli.parser import Parser
from rl_coach_lite.core.errors import unknown
from rl_coach_lite.core.version import VERSION

DEFAULT_COMMAND = "train"


class Command(NamedTuple):
    """One command of `coach`."""

    summary: str
    add_flags: Callable[[Parser], None]
    run: Callable[[argparse.Namespace], Outcome]


def _deploy(args: argparse.Namespace) -> Outcome:
    from rl_coach_lite.cli.deploy import deploy  # no other command needs YAML

    return deploy(args)


COMMANDS = {
    "train": Command("train a preset (the default command)", flags.for_train, training.train),
    "evaluate": Command("score a checkpoint", flags.for_evaluate, checkpoints.evaluate),
    "play": Command(
        "drive an environment from the keyboard, and record demonstrations",
        flags.for_play,
        checkpoints.play,
    ),
    "inspect": Command(
        "list and verify a run's checkpoints, or describe logged data",
        flags.for_inspect,
        checkpoints.inspect,
    ),
    "report": Command(
        "compare runs in one page, picture or table", flags.for_report, comparing.report
    ),
    "sweep": Command(
        "train presets over seeds and a grid of settings, and compare them",
        flags.for_sweep,
        comparing.sweep,
    ),
    "show": Command(
        "print every setting of a preset, with its meaning", flags.for_show, presets.show
    ),
    "export": Command("write a policy as ONNX files", flags.for_export, checkpoints.export),
    "list": Command("list the presets", flags.for_list, presets.list_presets),
    "validate": Command(
        "train presets against their own pass marks", flags.for_validate, presets.validate
    ),
    "trainer": Command(
        "learn from rollout workers over Redis", flags.for_trainer, training.trainer
    ),
    "rollout-worker": Command(
        "collect transitions for a trainer over Redis",
        flags.for_rollout_worker,
        training.rollout_worker,
    ),
    "status": Command(
        "show a running trainer's workers and its last checkpoint",
        flags.for_status,
        status.show_status,
    ),
    "deploy": Command(
        "write Kubernetes manifests for a trainer, its workers and Redis", flags.for_deploy, _deploy
    ),
}


def parse(words: Sequence[str]) -> tuple[str, argparse.Namespace]:
    """The name of the command that `words` ask for, and the values of its flags."""
    if words and not words[0].startswith("-"):
        typed, *words = words
        name = typed.replace("_", "-")
        if name not in COMMANDS:
            raise unknown("command", typed, COMMANDS)
        parser = Parser(prog=f"coach {name}", description=COMMANDS[name].summary)
    else:
        name = DEFAULT_COMMAND
        parser = _parser_that_lists_commands()
        if not words:
            words = ["--help"]

    parser.flag("--version", action="version", version=f"rl_coach_lite {VERSION}")
    parser.switch("--json", help="one JSON object on stdout; everything else on stderr")
    COMMANDS[name].add_flags(parser)
    return name, parser.parse(words)


def _parser_that_lists_commands() -> Parser:
    lines = [f"  {name:16}{command.summary}" for name, command in COMMANDS.items()]
    return Parser(
        prog="coach",
        usage="coach [COMMAND] [flags]",
        description="\n".join(["commands:", *lines]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
