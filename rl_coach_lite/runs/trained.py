"""A policy that is opened for acting: from a checkpoint, or from a plain function."""

import copy
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from threadpoolctl import threadpool_limits

from rl_coach_lite.checkpoints.reader import Loaded, load_newest
from rl_coach_lite.checkpoints.stores import FolderStore
from rl_coach_lite.collection.runner import LocalRunner
from rl_coach_lite.config.lookup import EnvSource, PresetSource, buildable, find_preset, rebuild
from rl_coach_lite.config.preset import Preset
from rl_coach_lite.core import codec
from rl_coach_lite.core.errors import FormatError, InputError
from rl_coach_lite.core.jobs import EVALUATION, Evaluation, Phase, Weights
from rl_coach_lite.core.schedules import exploration_steps
from rl_coach_lite.environments.batch import describe
from rl_coach_lite.environments.config import Env
from rl_coach_lite.environments.goal_contract import NO_NEEDS, GoalNeeds
from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.environments.statistics import (
    names_in_snapshot,
    warn_of_absent_wrappers,
    warn_of_missing,
    warn_outside_a_run,
)
from rl_coach_lite.graph.evaluation import evaluate
from rl_coach_lite.levels.config import Level, Scripted
from rl_coach_lite.levels.goal_needs import goal_needs
from rl_coach_lite.levels.lineup import Lineup
from rl_coach_lite.levels.policy import Policy
from rl_coach_lite.reporting.takes import EpisodeWatcher
from rl_coach_lite.reporting.viewer import Viewer
from rl_coach_lite.runs.result import live_parts
from rl_coach_lite.runs.sources import RunSource, fetch_policy, open_source

PolicySource = RunSource | Policy | Callable[[Any], Any]


class OnePolicy(NamedTuple):
    """The levels of one policy of a run, the spec that they act with, and their weights."""

    levels: Mapping[str, Level]
    spec: Spec
    weights: list[Weights]


class Trained:
    """A checkpoint's policy.

    Args:
        source: Names the checkpoint.
        preset: Holds the user's code that the checkpoint only names.

    Attributes:
        config: The run's preset.
        spec: The environment that it was trained in.
        lineup: Who acts in its evaluations.
        weights: Those of each level of the lineup.
        steps: How far into the run the weights are from.
        exploration_steps: The steps at which its actors read their schedules.
        name: That of the run's folder or store.
        folder: Where recordings go: the checkpoint's folder, if it is on this machine.
    """

    def __init__(self, source: RunSource, preset: PresetSource | None) -> None:
        loaded, self.steps, self.weights = fetch_policy(open_source(source))
        self.exploration_steps = exploration_steps(self.steps, loaded.manifest.updates)
        self.own_preset: Preset | None = None
        if preset:
            self.own_preset = find_preset(preset).preset
        elif live := live_parts(source):
            self.own_preset = live.preset
        self.config = rebuild(loaded.manifest.config, self.own_preset)
        self.lineup: Lineup = self.config.lineup
        store = loaded.checkpoint.store
        self.name = store.url.rstrip("/").rpartition("/")[2]
        self.folder = Path(store.url if isinstance(store, FolderStore) else ".")
        with codec.reading("checkpoint"):
            self.spec = Spec.from_data(loaded.states["environment"])
        if "wrapper_statistics" not in loaded.states["environment"]:
            self.spec = replace(self.spec, wrapper_statistics=_unlisted_statistics(loaded))

    def policy_of(self, player: str | None) -> OnePolicy:
        """The policy of one player of a game. For None, the run's only one that has learned."""
        policy = self.lineup.policy_of(player, self.spec)
        weights = dict(zip(self.config.stack, self.weights, strict=True))
        own_weights = [weights[name] for name in policy.levels]
        return OnePolicy(policy.levels, policy.spec_in(self.spec), own_weights)

    def environment(
        self, env: EnvSource | None, args: Mapping[str, Any] | None, max_episode_steps: int | None
    ) -> Env:
        """The environment to act in: the run's, with these changes."""
        single = self.config.env.replace(vector=False)
        return buildable(single, self.own_preset, env, args, max_episode_steps)

    def spec_in(self, env: Env) -> Spec:
        """The spec to act with in `env`. Subgoal ranges and tolerances stay; actions rescale."""
        judges_success = (
            self.spec.goal_contract is not None or goal_needs(self.config.stack).success
        )
        spec = describe(env, EVALUATION, GoalNeeds(success=judges_success))
        if mismatch := self.spec.mismatch(spec, may_gain_mask=True):
            raise InputError(f"The policy does not fit: {mismatch}.")
        self.lineup.check(spec)
        warn_of_missing(spec.wrapper_statistics, self.weights[0])
        warn_of_absent_wrappers(self.spec.wrapper_statistics, spec.wrapper_statistics)
        return replace(
            self.spec,
            action_space=spec.action_space,
            fps=spec.fps,
            goal_contract=spec.goal_contract,
            goal_info=(),  # only learning needs it
            mask_key=spec.mask_key,
            players=spec.players,
            wrapper_statistics=spec.wrapper_statistics,
        )

    def evaluate(
        self,
        env: Env,
        spec: Spec,
        watchers: Sequence[Viewer | EpisodeWatcher],
        episodes: int,
        seed: int,
        deterministic: bool,
    ) -> Evaluation:
        """Plays evaluation episodes in this process, and closes the watchers."""
        if episodes < 1 or seed < 0:
            raise InputError("An evaluation needs at least one episode, and a seed of 0 or more.")
        with ExitStack() as cleanup, threadpool_limits(1, "blas"):
            runner = LocalRunner(env, self.lineup, spec, watchers=watchers)
            for part in (*watchers, runner):
                cleanup.callback(part.close)
            if deterministic:
                return evaluate(runner, self.weights, self.steps, episodes, seed, Phase.TEST)
            steps = self.exploration_steps
            return evaluate(runner, self.weights, steps, episodes, seed, Phase.TRAIN)


def _unlisted_statistics(loaded: Loaded) -> tuple[str, ...]:
    """The wrappers' statistics of a run from before specs listed them. Its snapshots name them."""
    try:
        slot = load_newest([loaded.checkpoint], lambda manifest: ["slot/0"]).states["slot/0"]
    except FormatError:
        return ()  # acting does not need that part
    return names_in_snapshot(slot["state"])


class FunctionPolicy(Trained):
    """A function from an observation to an action, as a policy of one `Scripted` level."""

    def __init__(self, function: Callable[[Any], Any], env: Env) -> None:
        single = env.replace(count=1)  # a function that remembers must see one episode at a time
        self.config = Preset(env=single, agent=Scripted(function=function), steps=1)
        self.own_preset = self.config
        self.lineup = self.config.lineup
        self.weights = [{}]
        self.steps = 0
        self.exploration_steps = 0
        self.folder = Path()

    def spec_in(self, env: Env) -> Spec:
        """That of `env` itself."""
        spec = describe(env, EVALUATION, NO_NEEDS)
        self.lineup.check(spec)
        return spec


class LoadedPolicy(Policy):
    """A `Policy` that knows its checkpoint, so that it can be evaluated like one."""

    def __init__(self, trained: Trained, player: str | None) -> None:
        mask_method = trained.config.env.mask_method
        super().__init__(*trained.policy_of(player), trained.exploration_steps, mask_method)
        self.trained = trained
        remedy = "Call policy.restore_wrappers(env) on your environment."
        warn_outside_a_run(trained.spec.wrapper_statistics, trained.weights[0], remedy)


def open_policy(
    source: PolicySource, preset: PresetSource | None, env: EnvSource | None
) -> Trained:
    """The policy that a user gave to `evaluate`, `take` or `rollout`.

    A live policy lends its weights, and keeps its own place in its episode.
    """
    if isinstance(source, LoadedPolicy):
        trained = copy.copy(source.trained)
        if preset:
            trained.own_preset = find_preset(preset).preset
        return trained
    if not callable(source):
        return Trained(source, preset)  # type: ignore[arg-type]
    if preset:
        return FunctionPolicy(source, find_preset(preset).preset.env)
    if env is None:
        raise InputError("A function has no environment of its own. Name one with env= or preset=.")
    return FunctionPolicy(source, Env(source=env))
