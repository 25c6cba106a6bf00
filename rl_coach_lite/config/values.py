"""Reads the values that people type in flags. They are parsed, never executed."""

import ast
import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from rl_coach_lite.core.config import Config
from rl_coach_lite.core.errors import InputError, unknown

_WORDS = {"true": True, "false": False, "none": None, "null": None}
_SUFFIXES = {"": 1, "k": 10**3, "m": 10**6}
_QUOTED = r"""(?:"[^"]*"|'[^']*')"""
_COUNT = re.compile(r"(\d[\d_]*\.?\d*(?:e\+?\d{1,2})?)([km]?)", re.IGNORECASE)


def parse_count(text: str) -> int:
    """Reads a whole number, which may be written as 1e6, 1_000_000, 100k or 1.5M."""
    if match := _COUNT.fullmatch(text.strip()):
        number = Decimal(match[1]) * _SUFFIXES[match[2].lower()]
        if number == int(number):
            return int(number)
    raise InputError(f"{text!r} is not a count such as 5000, 100k or 1e6.")


def parse_value(text: str) -> Any:
    """Reads a Python literal or a built-in config such as `Steps(500)`. Other text stays text."""
    text = text.strip()
    if _COUNT.fullmatch(text) and text[-1] in "kKmM":
        return parse_count(text)
    looks_structured = re.match(r"""[\[({'"]|\w+\(""", text)
    if re.fullmatch(r"-?\d+,0\d+", text):
        raise InputError(f"{text!r} cannot be read. Write decimals with a point.")
    try:
        return _evaluate(ast.parse(text, mode="eval").body)
    except InputError:
        raise
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        if looks_structured:
            raise InputError(
                f"{text!r} cannot be read. Use numbers, quoted text, lists, dicts and built-in "
                "parts such as Linear(start=1, end=0, steps=1000)."
            ) from None
        return text


def _evaluate(node: ast.expr) -> Any:
    match node:
        case ast.Name(id=word):
            return _WORDS.get(word.lower(), word)
        case ast.List(elts=items):
            return [_evaluate(item) for item in items]
        case ast.Tuple(elts=items):
            return tuple(_evaluate(item) for item in items)
        case ast.Dict(keys=keys, values=values):
            pairs = zip(keys, values, strict=True)
            return {_evaluate(key) if key else None: _evaluate(value) for key, value in pairs}
        case ast.Call(func=ast.Name(id=name), args=arguments, keywords=keywords):
            if name not in Config.built_in:
                raise unknown("part", name, Config.built_in)
            settings = {str(keyword.arg): _evaluate(keyword.value) for keyword in keywords}
            return Config.built_in[name](*map(_evaluate, arguments), **settings)
    return ast.literal_eval(node)


def parse_assignment(text: str) -> tuple[str, Any]:
    """Reads `name=value`."""
    name, equals, value = text.partition("=")
    if not (equals and name.strip() and value.strip()):
        raise InputError(f"{text.strip()!r} is not of the form name=value.")
    return name.strip(), parse_value(value)


def parse_assignments(text: str) -> list[tuple[str, Any]]:
    """Reads `a.b=1; c=2  # a comment`. Inside quotes, `;` and `#` are text."""
    return [parse_assignment(statement) for statement in _statements(text)]


def parse_grid(texts: Sequence[str]) -> dict[str, list[str]]:
    """Reads `a.b=1,2; c=(8,),(8,8)`, and gives each path its values as they were typed."""
    grid: dict[str, list[str]] = {}
    for text in texts:
        for statement in _statements(text):
            path, _, listed = statement.partition("=")
            path = path.strip()
            values = _split_at_commas(listed)
            if not (path and all(values)):
                raise InputError(f"{statement.strip()!r} is not of the form name=value,value.")
            if path in grid:
                raise InputError(f"The grid has {path} twice. List all its values in one place.")
            grid[path] = values
    return grid


def _split_at_commas(text: str) -> list[str]:
    """Splits at the commas that are outside brackets and quotes."""
    values = [""]
    depth = 0
    for token in re.findall(f"{_QUOTED}|.", text, re.DOTALL):
        if token in ("(", "[", "{"):
            depth += 1
        elif token in (")", "]", "}"):
            depth -= 1

        if token == "," and depth == 0:
            values.append("")
        else:
            values[-1] += token
    return [value.strip() for value in values]


def _statements(text: str) -> list[str]:
    """Drops comments, and splits at the semicolons that are outside quotes."""
    text = re.sub(rf"({_QUOTED})|(?<![^\s;])# .*", r"\1", text)
    statements = re.findall(f"(?:{_QUOTED}|[^;])+", text)
    return [statement for statement in statements if statement.strip()]
