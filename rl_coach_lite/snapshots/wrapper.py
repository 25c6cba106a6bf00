"""The wrapper that takes and restores snapshots."""

import hashlib
import json
import random
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, SupportsFloat

import gymnasium
import numpy as np

from rl_coach_lite.core import codec
from rl_coach_lite.core.errors import FormatError, SnapshotError
from rl_coach_lite.core.seeding import derive, seed_globals
from rl_coach_lite.snapshots import kinds
from rl_coach_lite.snapshots.episode import EpisodeRecord
from rl_coach_lite.snapshots.identity import identify
from rl_coach_lite.snapshots.inventory import Capture, Inventory, opaque_names
from rl_coach_lite.snapshots.plain import PlainReader
from rl_coach_lite.snapshots.simulators import keeps_world, renew_world

# A user's environment that looks plain may make opaque objects as it runs, or draw from the global
# generators. So its first steps are recorded all the same, and it is looked at now and then.
TRIAL_STEPS, TRIAL_PERIOD = 1000, 50


def _global_generators() -> Any:
    _, key, *position = np.random.get_state()
    return random.getstate(), np.asarray(key).tobytes(), position


def _hash(text: bytes, buffer: bytes | bytearray) -> str:
    digest = hashlib.sha256(text)
    digest.update(buffer)
    return digest.hexdigest()


@contextmanager
def _failing(doing: str) -> Iterator[None]:
    try:
        yield
    except (SnapshotError, FormatError) as error:
        raise SnapshotError(f"Cannot {doing}. {error}") from None
    except Exception as error:  # the user's code runs here, on data from outside
        raise SnapshotError(f"Cannot {doing}. {type(error).__name__}: {error}") from error


class Snapshotting(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Adds `snapshot()` and `restore()`. `name` and `args` say which environment this is."""

    def __init__(
        self, env: gymnasium.Env[Any, Any], name: str, args: Mapping[str, Any] | None = None
    ) -> None:
        super().__init__(env)
        self._made_from = name, dict(args or {})
        self._identity = identify(env, name, args or {})
        self._inventory = Inventory(env)
        self._worlds = [part for part in self._inventory.envs if keeps_world(part)]
        self._replays = bool(self._inventory.capture(started=False).opaque)
        known = all(kinds.from_library(type(part)) for part in self._inventory.holders.values())
        self._trial = 0 if known else TRIAL_STEPS
        self._started = False
        self._episode: EpisodeRecord | None = None
        self._last: tuple[Any, ...] | None = None  # starts with the current observation

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy takes its own inventory, since this one points into the original's simulators."""
        return type(self), (self.env, *self._made_from)

    @property
    def spec(self) -> Any:  # type: ignore[override]
        """The inner one, so that `gymnasium.make(env.spec)` works."""
        return self.env.spec

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        self._episode = self._last = None
        if self._replays or self._trial:
            return self._recorded_reset(seed, options)
        self._last = result = self.env.reset(seed=seed, options=options)
        self._started = True
        return result

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        if self._episode is not None:
            return self._recorded_step(self._episode, action)
        self._last = result = self.env.step(action)
        return result

    def _recorded_reset(self, seed: int | None, options: Any) -> Any:
        for part in self._worlds:
            renew_world(part)
        if seed is None:
            for part in self._inventory.envs:
                getattr(part, "np_random", None)  # made on first use, which must not be in reset
        episode = EpisodeRecord(self._look(for_replay=True, started=self._started), seed, options)
        self._last = result = self._watched(lambda: self.env.reset(seed=seed, options=options))
        episode.note(result[0])
        self._episode, self._started = episode, True
        return result

    def _recorded_step(self, episode: EpisodeRecord, action: Any) -> Any:
        frozen = episode.freeze(action)
        self._last = result = self._watched(lambda: self.env.step(action))
        episode.note_step(frozen, result)
        if self._trial:
            self._trial -= 1
            if not self._replays and self._trial % TRIAL_PERIOD == 0:
                self._look(result[0])
        if not (self._replays or self._trial):
            self._episode = None
        return result

    def _watched(self, call: Callable[[], Any]) -> Any:
        if not self._trial or self._inventory.uses_global_generators:
            return call()
        before, result = _global_generators(), call()
        self._inventory.uses_global_generators = before != _global_generators()
        return result

    def _look(self, observation: Any = None, **how: Any) -> Capture:
        capture = self._inventory.capture(observation, **how)
        self._replays = self._replays or bool(capture.opaque)
        return capture

    def snapshot(self) -> bytes:
        """Bytes from which `restore` continues exactly, in any process."""
        with _failing(f"take a snapshot of {self._identity['name']}"):
            if self._last is None:
                raise SnapshotError("Reset it first.")
            capture = None if self._replays else self._look(self._last[0])
            if capture and not capture.opaque:
                text, buffer = self._text("direct", state=capture.state), capture.buffer
            elif self._episode:
                data, buffer = self._episode.save()
                text = self._text("replay", **data)
            else:
                reason = f" ({capture.opaque[0]})" if capture else ""
                raise SnapshotError(
                    f"Its state is no longer plain data{reason}. Snapshots work again from the "
                    "next reset, by replay; with get_state() and set_state() they always do."
                )
            data = {"json": text, "buffer": bytes(buffer), "sha256": _hash(text, buffer)}
            return codec.pack("snapshot", data)

    def needs_replay(self) -> bool:
        self._look()
        return self._replays

    @property
    def draws_globally(self) -> bool:
        return self._inventory.uses_global_generators

    def reseed(self, seed: int) -> None:
        """Gives the rest of this episode new noise. It then has no snapshot by replay."""
        self._episode = None
        seed_globals(seed)
        for depth, part in enumerate(self._inventory.envs):
            for name, value in vars(part).items():
                if isinstance(value, np.random.Generator):
                    bits = value.bit_generator
                    bits.state = type(bits)(derive(seed, depth, name)).state
                elif isinstance(value, np.random.RandomState | random.Random):
                    value.seed(derive(seed, depth, name) % 2**32)

    def _text(self, method: str, **data: Any) -> bytes:
        document = {"environment": self._identity, "method": method, **data}
        return json.dumps(document, separators=(",", ":"), check_circular=False).encode()

    def restore(self, blob: bytes) -> Any:
        """Continues from a snapshot, and returns its observation. After a failure, reset."""
        with _failing(f"restore {self._identity['name']}"):
            data = codec.unpack("snapshot", blob)
            if _hash(data["json"], data["buffer"]) != data["sha256"]:
                raise SnapshotError("The snapshot is damaged.")
            document = json.loads(data["json"])
            theirs = document["environment"]
            for key, ours in self._identity.items():
                if theirs[key] != ours:
                    detail = "" if key == "name" else f", with the {key} {theirs[key]}, not {ours}"
                    raise SnapshotError(f"The snapshot is of {theirs['name']}{detail}.")
            try:
                if document["method"] == "replay":
                    return self._replay(document, data["buffer"])
                return self._set(document["state"], data["buffer"], data["sha256"])
            except BaseException:
                self._episode = self._last = None
                raise

    def _set(self, state: dict[str, Any], buffer: bytes, expected: str) -> Any:
        if state["methods"] and not self._started:
            self.reset()  # set_state() may count on what reset() builds
        observation = self._inventory.apply(state, buffer, leave=set())
        again = self._inventory.capture(observation, like=state)
        if _hash(self._text("direct", state=again.state), again.buffer) != expected:
            raise SnapshotError("Its state after the restore differs from the snapshot's.")
        self._last, self._episode = (observation,), None
        self._started, self._replays = True, False
        return observation

    def _replay(self, document: dict[str, Any], buffer: bytes) -> Any:
        state, self._replays = document["state"], True
        theirs, ours = opaque_names(state), self._opaque_now()
        if not self._started and (state["methods"] or theirs - ours):
            self.reset()  # the plain attributes may speak of objects that a reset makes
            ours = self._opaque_now()
        self._inventory.apply(state, buffer, leave=theirs | ours)
        start, *actions = (PlainReader(buffer, list).read(node) for node in document["inputs"])
        observation, _ = self.reset(seed=start[0], options=start[1])
        for action in actions:
            observation = self.step(action)[0]
        if self._episode is None or self._episode.digest.hex() != document["outputs"]:
            raise SnapshotError(
                f"Replaying the episode's {len(actions)} steps gave other observations or rewards. "
                "Give the environment get_state() and set_state(), or turn snapshots off."
            )
        return observation

    def _opaque_now(self) -> set[tuple[str, str]]:
        return opaque_names(self._inventory.capture(started=False).state)
