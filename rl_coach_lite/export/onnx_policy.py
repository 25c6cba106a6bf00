"""Runs the exported policy in this file's folder. It needs only NumPy and onnxruntime.

Example:
    policy = OnnxPolicy()
    policy.reset()  # at the start of each episode
    action = policy.act(observation)
"""

import json
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

VERSION = 1  # of policy.json
Tensors = dict[str, np.ndarray]  # by the name of a graph's input or output; each a batch of one


class OnnxLevel:
    """One level's graphs, and what the level keeps between its decisions.

    Args:
        folder: Holds the graphs.
        entry: What policy.json says of the level.
    """

    def __init__(self, folder: Path, entry: dict[str, Any]) -> None:
        if not entry["decide"]:
            raise ValueError(f"Level {entry['name']!r} was not exported.")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # the graphs are small
        self.entry = entry
        self.graphs = {
            role: onnxruntime.InferenceSession(
                folder / entry[role], options, providers=["CPUExecutionProvider"]
            )
            for role in ("accept", "decide", "check")
            if entry[role]
        }
        self.reset()

    def reset(self) -> None:
        """Forgets the directive, the recurrent state and the count of decisions."""
        self.decisions = 0
        self.kept = {"state": np.zeros((1, self.entry["state_width"]), np.float32)}

    def run(self, role: str, tensors: Tensors) -> Tensors:
        """The outputs of the graph "accept", "decide" or "check"; none if the level lacks it."""
        if role not in self.graphs:
            return {}
        graph = self.graphs[role]
        known = tensors | self.kept
        outputs = graph.run(None, {port.name: known[port.name] for port in graph.get_inputs()})
        return {port.name: value for port, value in zip(graph.get_outputs(), outputs, strict=True)}

    def is_over(self, tensors: Tensors) -> bool:
        """Whether the level's directive has come to its end."""
        return "check" in self.graphs and bool(self.run("check", tensors)["done"][0])

    def decide(self, tensors: Tensors) -> Tensors:
        """One decision: an order for the level below, or at the bottom the action's tensors."""
        if not self.decisions:
            self.kept |= self.run("accept", tensors)
            if "may_start" in self.kept and not self.kept["may_start"].any():
                raise ValueError(f"No skill of level {self.entry['name']!r} may start here.")
        self.decisions += 1
        outputs = self.run("decide", tensors)
        if "next_state" in outputs:
            self.kept["state"] = outputs.pop("next_state")
        return outputs


class OnnxPolicy:
    """An exported policy, which acts greedily on one observation at a time.

    Args:
        folder: What `coach export` wrote. By default, the folder of this file.
    """

    def __init__(self, folder: str | Path = Path(__file__).parent) -> None:
        self.manifest = json.loads(Path(folder, "policy.json").read_bytes())
        if self.manifest["version"] != VERSION:
            raise ValueError("Use the onnx_policy.py that came with this policy.json.")
        if self.manifest.get("normalized_by"):
            warnings.warn(
                f"This policy takes observations that {self.manifest['normalized_by']} has "
                'normalised. Apply the "wrapper_statistics" of policy.json before `act`.',
                stacklevel=2,
            )
        self.levels = [OnnxLevel(Path(folder), entry) for entry in self.manifest["levels"]]
        self._goal: Tensors = {}  # if the environment gives it in `info`

    def reset(self) -> None:
        """Starts an episode."""
        self._goal = {}
        for level in self.levels:
            level.reset()

    def act(self, observation: Any, info: Mapping[str, Any] | None = None) -> Any:
        """The next action for the environment.

        Args:
            observation: As the environment gives it.
            info: The environment's. It is read only for an action mask, which has an entry for
                each choice, and for a goal, which is kept until the next `reset`.
        """
        tensors = _tensors(observation, self.manifest["observation"])
        if "goal" in self.manifest:
            tensors |= self._goal_tensors(info or {})
        if self.manifest["mask"]:
            tensors["action_mask"] = self._mask(observation, info or {})
        going_on = self._levels_going_on(tensors)
        for level in self.levels[going_on:]:
            level.reset()
        # The lowest level that goes on decides, and then each level below it.
        for level in self.levels[max(going_on - 1, 0) :]:
            tensors |= level.decide(tensors)
        ports = self.manifest["action"]
        return _nested({tuple(port["path"]): tensors[port["name"]][0] for port in ports})

    @property
    def directives(self) -> dict[str, np.ndarray]:
        """What each level was obeying at the last `act`, by level name."""
        return {
            level.entry["name"]: level.kept["directive"][0].copy()
            for level in self.levels
            if "directive" in level.kept
        }

    def _levels_going_on(self, tensors: Tensors) -> int:
        """How many levels, from the top, keep their directives."""
        count = 0
        # A level whose directive is over ends, with all below it.
        for level in self.levels:
            if not level.decisions or level.is_over(tensors):
                break
            count += 1
        # So does one that has used its decisions, once the last has run its course.
        for level in reversed(self.levels[:count]):
            if level.decisions != level.entry["steps_limit"]:
                break
            count -= 1
        return count

    def _goal_tensors(self, info: Mapping[str, Any]) -> Tensors:
        goal = self.manifest["goal"]
        if info.get(goal["key"]) is not None:
            self._goal = _tensors(info[goal["key"]], goal["tensors"])
        if not self._goal:
            raise ValueError(
                f"The goal is missing. Pass the reset's info, which holds it under {goal['key']!r}."
            )
        return self._goal

    def _mask(self, observation: Any, info: Mapping[str, Any]) -> np.ndarray:
        key = self.manifest["mask"]["key"]
        mask = info.get(key)
        if isinstance(observation, Mapping) and key in observation:
            mask = observation[key]
        if mask is None:
            raise ValueError(
                "This policy was trained with an action mask, and needs one to act: "
                f"act(observation, info={{{key!r}: mask}})."
            )
        return np.array(mask, np.float32).reshape(1, self.manifest["mask"]["width"])


def _tensors(value: Any, ports: list[dict[str, Any]]) -> Tensors:
    """The inputs that an observation or a goal makes."""
    tensors = {}
    for port in ports:
        leaf = value
        for key in port["path"]:
            leaf = leaf[key]
        tensor = np.array(leaf, port["dtype"]).reshape(1, *port["shape"])
        if not np.isfinite(tensor).all():
            raise ValueError(f"{port['name']} holds NaN or an infinity.")
        tensors[port["name"]] = tensor
    return tensors


def _nested(leaves: dict[tuple[Any, ...], Any]) -> Any:
    """A value from its leaves by path: dicts where paths have names, tuples where numbers."""
    if () in leaves:
        return leaves[()]
    parts = {}
    for key in dict.fromkeys(path[0] for path in leaves):
        parts[key] = _nested({path[1:]: leaf for path, leaf in leaves.items() if path[0] == key})
    if list(parts) == list(range(len(parts))):
        return tuple(parts.values())
    return parts
