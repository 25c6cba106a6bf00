"""Runs the exported policy in this file's folder. It needs only NumPy and onnxruntime.

policy = OnnxPolicy()
policy.reset()  # at the start of each episode
action = policy.act(observation)
"""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

VERSION = 1
Tensors = dict[str, np.ndarray]


class OnnxLevel:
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
        self.decisions = 0
        self.kept = {"state": np.zeros((1, self.entry["state_width"]), np.float32)}

    def run(self, role: str, tensors: Tensors) -> Tensors:
        """A level that lacks the graph gives nothing."""
        if not (graph := self.graphs.get(role)):
            return {}
        known = tensors | self.kept
        outputs = graph.run(None, {port.name: known[port.name] for port in graph.get_inputs()})
        return {port.name: value for port, value in zip(graph.get_outputs(), outputs, strict=True)}

    def is_over(self, tensors: Tensors) -> bool:
        return bool(self.run("check", tensors).get("done", [False])[0])

    def decide(self, tensors: Tensors) -> Tensors:
        if not self.decisions:
            self.kept |= self.run("accept", tensors)
        self.decisions += 1
        outputs = self.run("decide", tensors)
        self.kept["state"] = outputs.pop("next_state", self.kept["state"])
        return outputs


class OnnxPolicy:
    def __init__(self, folder: str | Path = Path(__file__).parent) -> None:
        self.manifest = json.loads(Path(folder, "policy.json").read_bytes())
        if self.manifest["version"] != VERSION:
            raise ValueError("Use the onnx_policy.py that came with this policy.json.")
        self.levels = [OnnxLevel(Path(folder), entry) for entry in self.manifest["levels"]]

    def reset(self) -> None:
        for level in self.levels:
            level.reset()

    def act(self, observation: Any, info: Mapping[str, Any] | None = None) -> Any:
        """`info` is read only for an action mask, which is flat: an entry for each choice."""
        tensors, levels = self._tensors(observation, info or {}), self.levels
        # A level whose directive is over ends, with all below it. So does one that has used its
        # decisions, once the last has run its course.
        ended = next(
            (i for i, level in enumerate(levels) if not level.decisions or level.is_over(tensors)),
            len(levels),
        )
        while ended and levels[ended - 1].decisions == levels[ended - 1].entry["steps_limit"]:
            ended -= 1
        for level in levels[ended:]:
            level.reset()
        for level in levels[max(ended - 1, 0) :]:
            tensors |= level.decide(tensors)
        return _nested([(tuple(p["path"]), tensors[p["name"]][0]) for p in self.manifest["action"]])

    def _tensors(self, observation: Any, info: Mapping[str, Any]) -> Tensors:
        tensors = {}
        for port in self.manifest["observation"]:
            leaf = observation
            for key in port["path"]:
                leaf = leaf[key]
            tensors[port["name"]] = np.array(leaf, port["dtype"]).reshape(1, *port["shape"])
            if not np.isfinite(tensors[port["name"]]).all():
                raise ValueError(f"{port['name']} holds NaN or an infinity.")
        if mask := self.manifest["mask"]:
            inside = isinstance(observation, Mapping) and mask["key"] in observation
            allowed = (observation if inside else info).get(mask["key"], np.ones(mask["width"]))
            tensors["action_mask"] = np.array(allowed, np.float32).reshape(1, mask["width"])
        return tensors


def _nested(leaves: list[tuple[tuple[Any, ...], Any]]) -> Any:
    """Dicts where the paths have names, and tuples where they have numbers."""
    if not leaves[0][0]:
        return leaves[0][1]
    parts = {
        key: _nested([(path[1:], leaf) for path, leaf in leaves if path[0] == key])
        for key in dict.fromkeys(path[0] for path, _ in leaves)
    }
    return tuple(parts.values()) if list(parts) == list(range(len(parts))) else parts
