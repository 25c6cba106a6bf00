"""A config's stored form as plain JSON data, and how two stored configs differ."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePath
from typing import Any, NamedTuple

import numpy as np

from rl_coach_lite.core.config import FUNCTIONS, Config, marker_of
from rl_coach_lite.core.errors import FormatError, InputError
from rl_coach_lite.core.markers import AbsentMeans, FixedOnResume

# The keys that mark, in stored data, a built-in config, a built-in function, a user's config,
# and any other object of the user's.
_TAGS = ("$kind", "$function", "$class", "$code")


@dataclass(frozen=True)
class UserCode:
    """Stands for a user's class, function or object that a stored config only names."""

    name: str

    def missing(self) -> InputError:
        """The error to raise when the code itself is needed."""
        return InputError(
            f"This run uses your own code, {self.name!r}, and stored data never loads code. "
            "Name it again: -p FILE.py or preset= for a preset's parts, -lvl for an environment."
        )

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        raise self.missing()


def code_name(value: Any) -> str:
    """The name of a class, function or object, without its module, so the same on every machine."""
    if isinstance(value, UserCode):
        return value.name
    return str(getattr(value, "__qualname__", type(value).__qualname__))


def to_data(config: Any) -> Any:
    """`config` as JSON data. A user's code appears by name only."""
    return _to_data(config, "", {})


def user_code(config: Any) -> dict[str, Any]:
    """The user's classes, functions and objects in `config`, by their paths in it."""
    code: dict[str, Any] = {}
    _to_data(config, "", code)
    return code


def _to_data(value: Any, path: str, code: dict[str, Any]) -> Any:
    """Converts the value at `path`, and adds the user's code that it meets to `code`."""
    if isinstance(value, Config):
        kind = type(value)
        fields = {name: _to_data(item, f"{path}.{name}", code) for name, item in value}
        if Config.built_in.get(kind.__name__) is kind:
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
        return {key: _to_data(item, f"{path}.{key}", code) for key, item in value.items()}
    if type(value) is dict:
        return {"$pairs": _to_data([list(pair) for pair in value.items()], path, code)}
    if isinstance(value, list | tuple):
        items = [_to_data(item, f"{path}.{index}", code) for index, item in enumerate(value)]
        return {"$tuple": items} if isinstance(value, tuple) else items
    if value is None or type(value) in (bool, int, float, str):
        return value
    if FUNCTIONS.get(code_name(value)) is value:
        return {"$function": code_name(value)}
    code[path] = value
    return {"$code": code_name(value)}


def from_data(data: Any, code: Mapping[str, Any], path: str = "") -> Any:
    """Rebuilds what `to_data` stored, from built-in parts and the `code` that `user_code` gives."""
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
    if "$function" in data:
        return FUNCTIONS.get(data["$function"]) or UserCode(data["$function"])
    if "$code" in data:
        return code.get(path, UserCode(data["$code"]))

    fields = {
        name: from_data(item, code, f"{path}.{name}")
        for name, item in data.items()
        if name not in _TAGS
    }
    if "$kind" not in data and "$class" not in data:
        return fields
    kind = _class_of(data, code, path)
    if kind is not None:
        return kind(**{**_earlier_meanings(kind), **fields})
    if "$kind" in data:
        raise FormatError(f"The config has a part {data['$kind']!r} that this release lacks.")
    raise UserCode(data["$class"]).missing()


def _class_of(data: dict[str, Any], code: Mapping[str, Any], path: str) -> type[Config] | None:
    """The class of a stored config, if it is built in or among the user's `code`."""
    if "$kind" in data:
        return Config.built_in.get(data["$kind"])
    kind = code.get(path)
    if "$class" in data and isinstance(kind, type) and issubclass(kind, Config):
        return kind
    return None


def _earlier_meanings(kind: type[Config]) -> dict[str, Any]:
    """The values of `AbsentMeans`, by the names of the settings that have one."""
    markers = {name: marker_of(kind, name, AbsentMeans) for name in kind.model_fields}
    return {name: marker.value for name, marker in markers.items() if marker}


def keep_earlier_meanings(config: Any, stored: Any, only_fixed: bool = False) -> Any:
    """`config`, with the value of `AbsentMeans` wherever the stored run had it.

    Only settings that `config` leaves at their defaults are changed. With `only_fixed`, they must
    be `FixedOnResume` too, as those are that give stored networks their meaning.
    """
    if not isinstance(stored, dict):
        return config
    if isinstance(config, Config):
        changes = _settings_to_keep(config, stored, only_fixed)
        return config.replace(**changes) if changes else config
    keep = partial(keep_earlier_meanings, only_fixed=only_fixed)
    if isinstance(config, dict):
        kept = {key: keep(item, stored.get(key)) for key, item in config.items()}
        unchanged = all(kept[key] is config[key] for key in config)
        return config if unchanged else kept
    if isinstance(config, tuple) and len(config) == len(stored.get("$tuple", ())):
        items = tuple(map(keep, config, stored.get("$tuple", ())))
        unchanged = all(new is old for new, old in zip(items, config, strict=True))
        return config if unchanged else items
    return config


def _settings_to_keep(config: Config, stored: dict[str, Any], only_fixed: bool) -> dict[str, Any]:
    kind = type(config)
    earlier = _earlier_meanings(kind)
    changes = {}
    for name, value in config:
        kept = keep_earlier_meanings(value, stored.get(name), only_fixed)
        is_fixed = marker_of(kind, name, FixedOnResume) is not None
        if name in earlier and (is_fixed or not only_fixed):
            # Once such a run has been resumed, its checkpoints record the earlier value.
            stored_has_it = name not in stored or stored[name] == to_data(earlier[name])
            if stored_has_it and to_data(value) == _default_data(kind, name):
                kept = earlier[name]
        if kept is not value:
            changes[name] = kept
    return changes


def _default_data(kind: type[Config], name: str) -> Any:
    field = kind.model_fields[name]
    if field.is_required():
        return None
    return to_data(field.get_default(call_default_factory=True))


class Difference(NamedTuple):
    """A setting that differs between two configs. A part of another class is shown by its name."""

    path: str
    old: Any
    new: Any


def differences(
    old: Any, new: Any, code: Mapping[str, Any] | None = None, path: str = ""
) -> Iterator[Difference]:
    """Each setting that differs between two results of `to_data`.

    `code` is the `user_code` of the new config. It tells what a user's class means by a setting
    that the old config lacks.
    """
    parts = _comparable_parts(old, new)
    if parts is None:
        if old != new:
            yield Difference(path.lstrip("."), _brief(old), _brief(new))
        return
    old_parts, new_parts = parts
    kind = _class_of(old, code or {}, path)
    if kind is not None:
        old_parts = _unrecorded_settings(kind, old) | old_parts
    for name in {**old_parts, **new_parts}:
        yield from differences(old_parts.get(name), new_parts.get(name), code, f"{path}.{name}")


def _comparable_parts(old: Any, new: Any) -> tuple[dict[Any, Any], dict[Any, Any]] | None:
    """The parts of two stored values of one class and length, or None to compare them whole."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return None
    if "$tuple" in old:
        if "$tuple" not in new or len(old["$tuple"]) != len(new["$tuple"]):
            return None
        return dict(enumerate(old["$tuple"])), dict(enumerate(new["$tuple"]))
    if any(old.get(tag) != new.get(tag) for tag in _TAGS):
        return None
    return old, new


def _unrecorded_settings(kind: type[Config], stored: dict[str, Any]) -> dict[str, Any]:
    """What an earlier release ran with, for each setting that it did not have."""
    settings = {name: _default_data(kind, name) for name in kind.model_fields}
    settings.update(to_data(_earlier_meanings(kind)))
    return {name: value for name, value in settings.items() if name not in stored}


def _brief(data: Any) -> Any:
    if not isinstance(data, dict):
        return data
    if "$tuple" in data:
        return tuple(_brief(item) for item in data["$tuple"])
    return next((data[tag] for tag in _TAGS if tag in data), data)
