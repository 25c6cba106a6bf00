"""The base of every config, and its form as plain data."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Annotated, Any, ClassVar, Self, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from rl_coach_lite.core.errors import FormatError, InputError, unknown

Share = Annotated[float, Field(ge=0, le=1)]
# A built-in config or function, a user's config, and any other object of theirs.
_TAGS = ("$kind", "$function", "$class", "$code")
Function = TypeVar("Function", bound=Callable[..., Any])
FUNCTIONS: dict[str, Callable[..., Any]] = {}


def built_in(function: Function) -> Function:
    """Lets a stored config name one of this package's functions."""
    FUNCTIONS[function.__name__] = function
    return function


class Config(BaseModel):
    """A frozen, validated value. A wrong setting raises `InputError`."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        arbitrary_types_allowed=True,
        allow_inf_nan=False,
        defer_build=True,
    )
    built_in: ClassVar[dict[str, type["Config"]]] = {}

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if cls.__module__.startswith("rl_coach_lite."):
            Config.built_in[cls.__name__] = cls

    def __init__(self, /, **settings: Any) -> None:
        kind = type(self)
        for name in settings.keys() - kind.model_fields.keys():
            raise unknown(f"{kind.__name__} setting", name, kind.model_fields)
        for name, value in settings.items():
            # pydantic would take True for 1.
            if isinstance(value, bool) and kind.model_fields[name].annotation not in (bool, Any):
                raise InputError(f"{kind.__name__}.{name} cannot be {value}: it is not a switch.")
        try:
            super().__init__(**settings)
        except ValidationError as error:
            raise InputError(explain(kind.__name__, error)) from None

    def replace(self, **changes: Any) -> Self:
        """A validated copy with some settings changed."""
        return type(self)(**{**dict(self), **changes})


def explain(kind: str, error: ValidationError) -> str:
    problems = error.errors()
    first = problems[0]
    # A union reports one problem per member.
    reasons = dict.fromkeys(
        problem["msg"].removeprefix("Value error, ").removeprefix("Input ")
        for problem in problems
        if problem["loc"][:1] == first["loc"][:1]
    )
    reason = ", or ".join(reasons)
    if not first["loc"]:
        return f"{kind}: {reason}"
    if first["type"] == "missing" and len(first["loc"]) > 1:
        return f"{kind}.{first['loc'][0]} cannot be {first['input']!r}: it has too few entries."
    if first["type"] == "missing":
        return f"{kind} needs the setting {first['loc'][0]!r}."
    return f"{kind}.{first['loc'][0]} cannot be {first['input']!r}: {reason}."


@dataclass(frozen=True)
class UserCode:
    """Stands for a user's class, function or object that a stored config only names."""

    name: str

    def missing(self) -> InputError:
        return InputError(
            f"This run uses your own code, {self.name!r}, and stored data never loads code. "
            "Name it again: -p FILE.py or preset= for a preset's parts, -lvl for an environment."
        )

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        raise self.missing()


def code_name(value: Any) -> str:
    """A name without its module or address, so that it is the same on every machine."""
    if isinstance(value, UserCode):
        return value.name
    return str(getattr(value, "__qualname__", type(value).__qualname__))


def _is_built_in(kind: type) -> bool:
    return Config.built_in.get(kind.__name__) is kind


def _plain(value: Any, path: str, code: dict[str, Any]) -> Any:
    if isinstance(value, Config):
        kind = type(value)
        fields = {name: _plain(item, f"{path}.{name}", code) for name, item in value}
        if _is_built_in(kind):
            return {"$kind": kind.__name__, **fields}
        code[path] = kind
        return {"$class": code_name(kind), **fields}
    if isinstance(value, np.ndarray):
        return {"$ndarray": value.tolist(), "dtype": value.dtype.name}
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, PurePath):
        return {"$path": str(value)}
    # Other mappings, such as a Dict space, would not come back as themselves.
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {key: _plain(item, f"{path}.{key}", code) for key, item in value.items()}
    if type(value) is dict:
        return {"$pairs": _plain([list(pair) for pair in value.items()], path, code)}
    if isinstance(value, list | tuple):
        items = [_plain(item, f"{path}.{index}", code) for index, item in enumerate(value)]
        return {"$tuple": items} if isinstance(value, tuple) else items
    if value is None or type(value) in (bool, int, float, str):
        return value
    if FUNCTIONS.get(code_name(value)) is value:
        return {"$function": code_name(value)}
    code[path] = value
    return {"$code": code_name(value)}


def to_data(config: Any) -> Any:
    """`config` as JSON data. A user's code appears by name only."""
    return _plain(config, "", {})


def user_code(config: Any) -> dict[str, Any]:
    """The user's classes, functions and objects in `config`, by their place in it."""
    code: dict[str, Any] = {}
    _plain(config, "", code)
    return code


def from_data(data: Any, code: Mapping[str, Any], path: str = "") -> Any:
    """Rebuilds a config from built-in parts and the `code` that the user named again."""
    if isinstance(data, list):
        return [from_data(item, code, f"{path}.{index}") for index, item in enumerate(data)]
    if not isinstance(data, dict):
        return data
    if "$tuple" in data:
        return tuple(from_data(data["$tuple"], code, path))
    if "$pairs" in data:
        return dict(from_data(data["$pairs"], code, path))
    if "$path" in data:
        return Path(data["$path"])
    if "$ndarray" in data:
        return np.array(data["$ndarray"], data["dtype"])
    fields = {
        name: from_data(item, code, f"{path}.{name}")
        for name, item in data.items()
        if name not in _TAGS
    }
    if "$kind" in data:
        if data["$kind"] not in Config.built_in:
            raise FormatError(f"The config has a part {data['$kind']!r} that this release lacks.")
        return Config.built_in[data["$kind"]](**fields)
    if "$function" in data:
        return FUNCTIONS.get(data["$function"]) or UserCode(data["$function"])
    if "$class" in data:
        return code.get(path, UserCode(data["$class"]))(**fields)
    if "$code" in data:
        return code.get(path, UserCode(data["$code"]))
    return fields


def differences(old: Any, new: Any, path: str = "") -> Iterator[tuple[str, Any, Any]]:
    """The (path, old, new) of each setting that differs between two results of `to_data`."""
    nested = isinstance(old, dict) and isinstance(new, dict)
    if nested and "$tuple" in old:
        items = old["$tuple"], new.get("$tuple", [])
        if nested := len(items[0]) == len(items[1]):
            old, new = (dict(enumerate(values)) for values in items)
    if nested and all(old.get(tag) == new.get(tag) for tag in _TAGS):
        if kind := Config.built_in.get(old.get("$kind", "")):
            # An earlier release ran with the defaults of the settings that it lacked.
            fields = kind.model_fields.items()
            old = {name: to_data(f.default) for name, f in fields if name not in old} | old
        for name in {**old, **new}:
            yield from differences(old.get(name), new.get(name), f"{path}.{name}".lstrip("."))
    elif old != new:
        yield path, _brief(old), _brief(new)


def _brief(data: Any) -> Any:
    if not isinstance(data, dict):
        return data
    if "$tuple" in data:
        return tuple(_brief(item) for item in data["$tuple"])
    return next((data[tag] for tag in _TAGS if tag in data), data)
