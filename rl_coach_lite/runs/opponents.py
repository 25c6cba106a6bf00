"""Sets a run's policies against another opponent than that of their own evaluations."""

from dataclasses import replace

from rl_coach_lite.config.lookup import PresetSource
from rl_coach_lite.config.preset import fixed_opponent
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.jobs import Weights
from rl_coach_lite.core.loading import attribute, load_module
from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.levels.binding import naming
from rl_coach_lite.levels.config import Scripted
from rl_coach_lite.levels.lineup import RANDOM, Opponent
from rl_coach_lite.runs.trained import LoadedPolicy, PolicySource, Trained


def arrange_match(
    policy: Trained,
    spec: Spec,
    opponent: PolicySource | None,
    player: str | None,
    random_opening: int,
    preset: PresetSource | None,
) -> None:
    """Changes the `lineup` and the `weights` of `policy`, as `evaluate`'s arguments ask."""
    if opponent is None and player is None and not random_opening:
        return
    if not spec.players:
        raise InputError(
            f"{spec.name} has one player. An opponent, a player and a random opening are for a "
            "PettingZoo game of several."
        )
    if random_opening < 0:
        raise InputError("A random opening has 0 steps or more.")
    lineup = replace(policy.lineup, random_opening=random_opening)
    if opponent is not None:
        with naming("The opponent"):
            other, weights = _open_opponent(opponent, spec, preset)
        policy.weights = policy.weights[: lineup.own_level_count] + weights
        lineup = replace(lineup, opponent=other)
    if player is not None:
        if lineup.opponent is None:
            raise InputError("Say whom that player meets: --opponent random, or another run.")
        own = lineup.policy_of(player, spec)
        side = (player,) if player in spec.players else tuple(filter(own.plays, spec.players))
        lineup = replace(lineup, evaluated={player: side})
    lineup.check(spec)
    policy.lineup = lineup


def as_opponent(trained: Trained, spec: Spec) -> tuple[Opponent, list[Weights]]:
    """A run's policies as an opponent in the game of `spec`, and their weights."""
    if mismatch := trained.spec.mismatch(spec, may_gain_mask=True):
        raise InputError(f"The policy does not fit: {mismatch}.")
    lineup = trained.config.lineup
    lineup.check(spec)
    opponent = Opponent(trained.name, lineup.policies)
    return opponent, trained.weights[: lineup.own_level_count]


def _open_opponent(
    source: PolicySource, spec: Spec, preset: PresetSource | None
) -> tuple[Opponent, list[Weights]]:
    if source == RANDOM.name:
        return RANDOM, []
    if isinstance(source, str) and ".py:" in source:
        path, _, name = source.rpartition(":")
        source = attribute(load_module(path), name)
    if isinstance(source, LoadedPolicy):
        return as_opponent(source.trained, spec)
    if callable(source):
        return fixed_opponent(Scripted(function=source)), [{}]
    return as_opponent(Trained(source, preset), spec)  # type: ignore[arg-type]
