"""Looks through the wrappers around an environment."""

from typing import Any


def layers(env: Any) -> list[Any]:
    """`env` and every environment inside it, outermost first. The last one is the simulator.

    It follows Gymnasium's and gym's wrappers, and any other class that keeps an environment in
    the attribute `env` or `inner`.
    """
    found = [env]
    while True:
        inner = _inner(found[-1])
        if inner is None or any(inner is layer for layer in found):
            return found
        found.append(inner)


def _inner(layer: Any) -> Any:
    attributes = getattr(layer, "__dict__", {})
    for name in ("env", "inner"):
        value = attributes.get(name)
        if hasattr(value, "step") and hasattr(value, "reset"):
            return value
    return None
