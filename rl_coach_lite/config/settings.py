"""A config as flat settings, under the paths and in the notation that `-cp` takes."""

from typing import Any

from rl_coach_lite.core.config import Config
from rl_coach_lite.core.schedules import Amount, Schedule

CODE = ("$function", "$class", "$code", "$ndarray")  # tags of what a flag cannot spell


def flatten(data: Any, path: str = "") -> dict[str, Any]:
    """Of what `to_data` gives. A value is a number, a switch, None or text."""
    if not (inner := parts(data, path)):
        return {path: spell(data) if isinstance(data, dict | list) else data}
    flat = {path: kind} if path and (kind := kind_of(data)) else {}
    for key, part in inner.items():
        flat |= flatten(part, f"{path}.{key}" if path else key)
    return flat


def kind_of(data: Any) -> str | None:
    return data.get("$kind", data.get("$class")) if isinstance(data, dict) else None


def parts(data: Any, path: str) -> dict[str, Any]:
    """What has a path of its own below `path`. Nothing, for a value that is written whole."""
    if not isinstance(data, dict):
        return {}
    if kind := kind_of(data):
        if issubclass(Config.built_in.get(data.get("$kind", ""), Config), Amount | Schedule):
            return {}
        unused = ("agent", "filters") if data.get("levels") else ("levels",)
        skipped = ("$kind", "$class", *(unused if kind == "Preset" else ()))
        return {key: part for key, part in data.items() if key not in skipped}
    if "$tuple" in data:
        items = data["$tuple"]
        return {str(i): item for i, item in enumerate(items)} if any(map(kind_of, items)) else {}
    named = path == "levels" or path.endswith(".agents")
    return data if named or (path == "env.args" and all(map(str.isidentifier, data))) else {}


def spell(data: Any) -> str:
    match data:
        case {"$tuple": items}:
            return f"({', '.join(map(spell, items))}{',' * (len(items) == 1)})"
        case {"$pairs": pairs}:
            return f"{{{', '.join(f'{spell(key)}: {spell(value)}' for key, value in pairs)}}}"
        case {"$path": path}:
            return repr(path)
        case {"$ndarray": values}:
            return f"array({values})"
        case {"$function": name} | {"$code": name}:
            return name
        case {"$kind": kind, "count": count} if len(data) == 2:
            return f"{kind}({count})"
        case {"$kind": kind, **fields} | {"$class": kind, **fields}:
            return f"{kind}({', '.join(f'{key}={spell(value)}' for key, value in fields.items())})"
        case dict():
            return spell({"$pairs": data.items()})
        case list():
            return f"[{', '.join(map(spell, data))}]"
    return repr(data)
