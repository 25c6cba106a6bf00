"""A config as flat settings, under the paths and in the notation that `-cp` takes.

The functions here work on the plain data that `to_data` makes of a config.
"""

from typing import Any

from rl_coach_lite.core.config import Config
from rl_coach_lite.core.schedules import Amount, Schedule

CODE_TAGS = ("$function", "$class", "$code", "$ndarray")  # of values that a flag cannot spell


def flatten(data: Any, path: str = "") -> dict[str, Any]:
    """Each setting by its path. A value is a number, a bool, None or text."""
    children = children_of(data, path)
    if not children:
        if isinstance(data, dict | list):
            return {path: spell(data)}
        return {path: data}

    settings = {}
    class_name = class_name_of(data)
    if path and class_name:
        settings[path] = class_name
    for key, child in children.items():
        settings.update(flatten(child, join_path(path, key)))
    return settings


def join_path(path: str, key: str) -> str:
    """The path of `key` below `path`, which is empty for the preset itself."""
    return f"{path}.{key}" if path else key


def class_name_of(data: Any) -> str | None:
    """The name of the config class that `data` stands for, or None for any other value."""
    if not isinstance(data, dict):
        return None
    return data.get("$kind", data.get("$class"))


def children_of(data: Any, path: str) -> dict[str, Any]:
    """The entries of `data` that have paths of their own: none, for a value written whole."""
    if not isinstance(data, dict):
        return {}
    if class_name_of(data):
        return _fields(data)
    if "$tuple" in data:
        items = data["$tuple"]
        if any(class_name_of(item) for item in items):
            return {str(index): item for index, item in enumerate(items)}
        return {}
    if path == "levels" or path.endswith(".agents"):
        return data
    if path == "env.args" and all(key.isidentifier() for key in data):
        return data
    return {}


def _fields(config: dict[str, Any]) -> dict[str, Any]:
    config_class = Config.built_in.get(config.get("$kind", ""), Config)
    if issubclass(config_class, Amount | Schedule):
        return {}  # these read better whole, as in Steps(32)

    skipped = {"$kind", "$class"}
    if class_name_of(config) == "Preset":
        # A preset has either levels or one flat agent, and the other form would only confuse.
        skipped |= {"agent", "filters", "helpers"} if config.get("levels") else {"levels"}
    return {name: value for name, value in config.items() if name not in skipped}


def spell(data: Any) -> str:
    """A value as it is typed after `-cp path=`."""
    match data:
        case {"$tuple": [item]}:
            return f"({spell(item)},)"
        case {"$tuple": items}:
            return f"({', '.join(map(spell, items))})"
        case {"$pairs": pairs}:
            entries = ", ".join(f"{spell(key)}: {spell(value)}" for key, value in pairs)
            return "{" + entries + "}"
        case {"$path": path}:
            return repr(path)
        case {"$ndarray": values}:
            return f"array({values})"
        case {"$function": name} | {"$code": name}:
            return name
        case {"$kind": class_name, "count": count} if len(data) == 2:
            return f"{class_name}({count})"
        case {"$kind": class_name, **fields} | {"$class": class_name, **fields}:
            arguments = ", ".join(f"{name}={spell(value)}" for name, value in fields.items())
            return f"{class_name}({arguments})"
        case dict():
            return spell({"$pairs": data.items()})
        case list():
            return f"[{', '.join(map(spell, data))}]"
    return repr(data)
