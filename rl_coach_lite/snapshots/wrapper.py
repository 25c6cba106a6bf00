"""The wrapper that takes and restores snapshots of an environment.

An environment whose state is all plain data is captured directly. Any other is restored by replay:
the wrapper records each episode's seed and actions, and plays them again.
"""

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
from rl_coach_lite.snapshots.inventory import Attribute, Capture, Inventory, opaque_attributes
from rl_coach_lite.snapshots.plain import PlainReader
from rl_coach_lite.snapshots.simulators import world_renewal

# A user's environment that looks plain may make opaque objects as it runs, or draw from the global
# generators. So its first steps are recorded all the same, and it is checked at this period.
TRIAL_STEPS = 1000
TRIAL_PERIOD = 50


class Snapshotting(gymnasium.Wrapper[Any, Any, Any, Any]):
    """A wrapper that adds `snapshot()` and `restore(blob)` to an environment.

    Args:
        env: An environment that has just been built.
        name: What it was built from.
        args: The arguments that it was built with. A snapshot restores only into an environment of
            the same name and arguments.
    """

    def __init__(
        self, env: gymnasium.Env[Any, Any], name: str, args: Mapping[str, Any] | None = None
    ) -> None:
        super().__init__(env)
        self._name = name
        self._args = dict(args or {})
        self._identity = identify(env, name, self._args)
        self._inventory = Inventory(env)
        self._world_renewals = list(filter(None, map(world_renewal, self._inventory.envs)))
        self._uses_replay = bool(self._inventory.capture(was_reset=False).opaque)
        holders = self._inventory.holders.values()
        is_known = all(kinds.from_known_library(type(holder)) for holder in holders)
        self._trial_steps_left = 0 if is_known else TRIAL_STEPS
        self._was_reset = False
        self._episode: EpisodeRecord | None = None
        self._last_result: tuple[Any, ...] | None = None  # starts with the current observation

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy takes its own inventory, since this one points into the original's simulators."""
        return type(self), (self.env, self._name, self._args)

    @property
    def spec(self) -> Any:  # type: ignore[override]
        """The wrapped environment's spec, so that `gymnasium.make(env.spec)` works."""
        return self.env.spec

    @property
    def draws_globally(self) -> bool:
        """Whether the environment was seen to draw from `random` or `np.random`."""
        return self._inventory.uses_global_generators

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Resets the environment, and starts a record of the episode if replay may be needed."""
        self._forget_episode()
        if self._uses_replay or self._trial_steps_left:
            result = self._recorded_reset(seed, options)
        else:
            result = self.env.reset(seed=seed, options=options)
        self._last_result = result
        self._was_reset = True
        return result

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        """Steps the environment."""
        if self._episode is not None:
            return self._recorded_step(self._episode, action)
        result = self.env.step(action)
        self._last_result = result
        return result

    def snapshot(self) -> bytes:
        """Takes a snapshot of the environment.

        Returns:
            Bytes from which `restore` continues exactly, in any process.

        Raises:
            SnapshotError: It was never reset, or its state cannot be captured.
        """
        with _as_snapshot_error(f"take a snapshot of {self._identity['name']}"):
            text, buffer = self._take()
            data = {"json": text, "buffer": bytes(buffer), "sha256": _hash(text, buffer)}
            return codec.pack("snapshot", data)

    def restore(self, blob: bytes) -> Any:
        """Continues from a snapshot.

        Args:
            blob: What `snapshot` returned, in an environment of the same name and arguments.

        Returns:
            The current observation.

        Raises:
            SnapshotError: The snapshot is damaged or of another environment, or the restore would
                not be exact. Reset the environment before using it further.
        """
        with _as_snapshot_error(f"restore {self._identity['name']}"):
            data = codec.unpack("snapshot", blob)
            if _hash(data["json"], data["buffer"]) != data["sha256"]:
                raise SnapshotError("The snapshot is damaged.")
            document = json.loads(data["json"])
            self._check_identity(document["environment"])
            try:
                if document["method"] == "replay":
                    return self._restore_by_replay(document, data["buffer"])
                return self._restore_directly(document["state"], data["buffer"], data["sha256"])
            except BaseException:
                self._forget_episode()
                raise

    def needs_replay(self) -> bool:
        """Whether any of the environment's state is opaque, or has been."""
        self._capture()
        return self._uses_replay

    def reseed(self, seed: int) -> None:
        """Gives the rest of this episode new noise. It then has no snapshot by replay.

        Args:
            seed: What the environment's generators and the global ones are seeded from.
        """
        self._episode = None
        seed_globals(seed)
        for depth, part in enumerate(self._inventory.envs):
            for name, value in vars(part).items():
                if isinstance(value, np.random.Generator):
                    bits = value.bit_generator
                    bits.state = type(bits)(derive(seed, depth, name)).state
                elif isinstance(value, np.random.RandomState | random.Random):
                    value.seed(derive(seed, depth, name) % 2**32)

    def _forget_episode(self) -> None:
        self._episode = None
        self._last_result = None

    def _recorded_reset(self, seed: int | None, options: Any) -> Any:
        for renew_world in self._world_renewals:
            renew_world()
        if seed is None:
            for part in self._inventory.envs:
                getattr(part, "np_random", None)  # made on first use, which must not be in reset
        before_reset = self._capture(for_replay=True, was_reset=self._was_reset)
        episode = EpisodeRecord(before_reset, seed, options)
        result = self._watching_global_generators(
            lambda: self.env.reset(seed=seed, options=options)
        )
        episode.add_outputs(result[0])
        self._episode = episode
        return result

    def _recorded_step(self, episode: EpisodeRecord, action: Any) -> Any:
        recorded_action = episode.copy_input(action)
        result = self._watching_global_generators(lambda: self.env.step(action))
        self._last_result = result
        episode.add_step(recorded_action, result)
        if self._trial_steps_left:
            self._trial_steps_left -= 1
            if not self._uses_replay and self._trial_steps_left % TRIAL_PERIOD == 0:
                self._capture(result[0])
        if not (self._uses_replay or self._trial_steps_left):
            self._episode = None
        return result

    def _watching_global_generators(self, call: Callable[[], Any]) -> Any:
        """Makes the call, and during the trial notes whether it drew from the global generators."""
        if not self._trial_steps_left or self._inventory.uses_global_generators:
            return call()
        before = _global_generator_states()
        result = call()
        self._inventory.uses_global_generators = before != _global_generator_states()
        return result

    def _capture(self, observation: Any = None, **options: Any) -> Capture:
        """Captures the state, and turns to replay if any of it is opaque."""
        capture = self._inventory.capture(observation, **options)
        if capture.opaque:
            self._uses_replay = True
        return capture

    def _take(self) -> tuple[bytes, bytearray]:
        """A snapshot's JSON text and its buffer."""
        if self._last_result is None:
            raise SnapshotError("Reset it first.")
        reason = ""
        if not self._uses_replay:
            capture = self._capture(self._last_result[0])
            if not capture.opaque:
                return self._json_text("direct", state=capture.state), capture.buffer
            reason = f" ({capture.opaque[0]})"
        if self._episode is None:
            raise SnapshotError(
                f"Its state is no longer plain data{reason}. Snapshots work again from the "
                "next reset, by replay; with get_state() and set_state() they always do."
            )
        data, buffer = self._episode.save()
        return self._json_text("replay", **data), buffer

    def _json_text(self, method: str, **data: Any) -> bytes:
        document = {"environment": self._identity, "method": method, **data}
        return json.dumps(document, separators=(",", ":"), check_circular=False).encode()

    def _check_identity(self, stored: dict[str, str]) -> None:
        if stored["name"] != self._identity["name"]:
            raise SnapshotError(f"The snapshot is of {stored['name']}.")
        for key, own in self._identity.items():
            if stored[key] != own:
                raise SnapshotError(
                    f"The snapshot is of {stored['name']}, with the {key} {stored[key]}, not {own}."
                )

    def _restore_directly(self, state: dict[str, Any], buffer: bytes, expected_hash: str) -> Any:
        if state["methods"] and not self._was_reset:
            self.reset()  # set_state() may count on what reset() builds
        observation = self._inventory.apply(state, buffer)
        check = self._inventory.capture(observation, like=state)
        if _hash(self._json_text("direct", state=check.state), check.buffer) != expected_hash:
            raise SnapshotError("Its state after the restore differs from the snapshot's.")
        self._last_result = (observation,)
        self._episode = None
        self._was_reset = True
        self._uses_replay = False
        return observation

    def _restore_by_replay(self, document: dict[str, Any], buffer: bytes) -> Any:
        self._uses_replay = True
        state = document["state"]
        opaque_there = opaque_attributes(state)
        opaque_here = self._opaque_attributes()
        if not self._was_reset and (state["methods"] or opaque_there - opaque_here):
            self.reset()  # the plain attributes may speak of objects that a reset makes
            opaque_here = self._opaque_attributes()
        self._inventory.apply_for_replay(state, buffer, keep=opaque_there | opaque_here)

        inputs = [PlainReader(buffer, list).read(node) for node in document["inputs"]]
        (seed, options), *actions = inputs
        observation, _ = self.reset(seed=seed, options=options)
        for action in actions:
            observation = self.step(action)[0]
        if self._episode is None or self._episode.digest.hex() != document["outputs"]:
            raise SnapshotError(
                f"Replaying the episode's {len(actions)} steps gave other observations or rewards. "
                "Give the environment get_state() and set_state(), or turn snapshots off."
            )
        return observation

    def _opaque_attributes(self) -> set[Attribute]:
        return opaque_attributes(self._inventory.capture(was_reset=False).state)


def _global_generator_states() -> Any:
    _, key, *position = np.random.get_state()
    return random.getstate(), np.asarray(key).tobytes(), position


def _hash(text: bytes, buffer: bytes | bytearray) -> str:
    digest = hashlib.sha256(text)
    digest.update(buffer)
    return digest.hexdigest()


@contextmanager
def _as_snapshot_error(doing: str) -> Iterator[None]:
    """Turns any error into a `SnapshotError` that says what was being done."""
    try:
        yield
    except (SnapshotError, FormatError) as error:
        raise SnapshotError(f"Cannot {doing}. {error}") from None
    except Exception as error:  # the user's code runs here, on data from outside
        raise SnapshotError(f"Cannot {doing}. {type(error).__name__}: {error}") from error
