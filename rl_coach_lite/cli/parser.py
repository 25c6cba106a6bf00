"""The argument parser: how flags may be spelled, and how a mistake in them is reported."""

import argparse
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from rl_coach_lite.cli.retired import RETIRED
from rl_coach_lite.config.values import parse_count
from rl_coach_lite.core.errors import InputError, unknown

MOST_SEEDS = 1000


class Parser(argparse.ArgumentParser):
    """A parser that takes long flags with dashes or underscores, and gives errors in one line."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(allow_abbrev=False, **settings)

    def flag(self, *names: str, **settings: Any) -> None:
        """Adds an argument that takes a value."""
        self.add_argument(*names, **settings)

    def switch(self, *names: str, help: str) -> None:
        """Adds a flag that is either given or not."""
        self.add_argument(*names, action="store_true", help=help)

    def error(self, message: str) -> NoReturn:
        """Raises `InputError`, where argparse would print the usage and exit."""
        raise InputError(f"{message[0].upper()}{message[1:]}. See: {self.prog} --help")

    def parse(self, words: Sequence[str]) -> argparse.Namespace:
        """The values of the flags in `words`."""
        return self.parse_intermixed_args([self._with_dashes(word) for word in words])

    def _with_dashes(self, word: str) -> str:
        """`word` as argparse knows it. An unknown flag is refused."""
        known = self._option_string_actions
        name, equals, value = word.partition("=")
        dashed = name.replace("_", "-")
        if dashed in known:
            return dashed + equals + value
        if dashed in RETIRED and name.startswith("-"):
            raise InputError(f"RL Coach's {name} is not supported. {RETIRED[dashed]}")

        # argparse would read an unknown "-lvx" as "-l vx".
        looks_like_flag = name.startswith("-") and name.strip("-")[:1].isalpha() and " " not in name
        is_flag_with_number = name[:2] in known and name[2:].isdigit()  # such as -n4
        if looks_like_flag and not is_flag_with_number:
            raise unknown("flag", name, known)
        return word


def flag_type(parse: Callable[[str], Any]) -> Callable[[str], Any]:
    """`parse` as an argparse `type`, so that its error is shown with the flag's name."""

    def read(text: str) -> Any:
        try:
            return parse(text)
        except InputError as error:
            raise argparse.ArgumentTypeError(str(error).rstrip(".")) from None

    return read


def parse_seeds(text: str) -> list[int]:
    """The seeds in a text such as "0-2,5"."""
    seeds: list[int] = []
    for part in text.split(","):
        ends = [parse_count(end) for end in part.split("-", 1)]
        first = ends[0]
        last = ends[-1]
        if first > last:
            raise InputError(f"{text!r} is not a list of seeds such as 0-2 or 0,5.")
        if len(seeds) + last - first + 1 > MOST_SEEDS:
            raise InputError(f"{text!r} is more than {MOST_SEEDS:,} seeds.")
        seeds.extend(range(first, last + 1))
    return seeds
