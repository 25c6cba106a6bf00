"""`evaluate` and `take`: a policy's score, and a film of it. Neither imports TensorFlow."""

import os
from collections.abc import Mapping
from typing import Any

from rl_coach_lite.config.lookup import EnvSource, PresetSource
from rl_coach_lite.core.jobs import Evaluation
from rl_coach_lite.core.seeding import preserved_global_generators
from rl_coach_lite.datasets.demonstrations import DemonstrationWriter, require_one_player
from rl_coach_lite.environments.opening import kept_open
from rl_coach_lite.reporting.takes import Demonstrating, EpisodeWatcher, Filming, Take, TakeFolder
from rl_coach_lite.reporting.viewer import Viewer
from rl_coach_lite.runs.opponents import arrange_match
from rl_coach_lite.runs.trained import PolicySource, open_policy


@preserved_global_generators()
def evaluate(
    source: PolicySource,
    *,
    episodes: int = 100,
    seed: int = 0,
    deterministic: bool = True,
    preset: PresetSource | None = None,
    env: EnvSource | None = None,
    env_args: Mapping[str, Any] | None = None,
    max_episode_steps: int | None = None,
    render: bool = False,
    dump_gifs: bool = False,
    dump_mp4: bool = False,
    takes: str | os.PathLike[str] | None = None,
    record: str | os.PathLike[str] | None = None,
    opponent: PolicySource | None = None,
    player: str | None = None,
    random_opening: int = 0,
) -> Evaluation:
    """Scores a policy on episodes that training never saw.

    Args:
        source: What `load` takes; or a policy that it gave, whose own episode is not disturbed; or
            a function from an observation to an action, with `env` or `preset`.
        episodes: How many to play.
        seed: Decides the episodes. With the run's seed and number of episodes, the run's closing
            evaluation is repeated.
        deterministic: Act greedily. Otherwise explore, as in training.
        preset: The run's preset, if it uses your own code. A function acts in its `env`.
        env: Another environment than the run's, or your own named again.
        env_args: Keyword arguments for the environment.
        max_episode_steps: A time limit, in place of the environment's.
        render: Show the first episode in a window.
        dump_gifs: Record the first episode as a GIF file in the run's folder.
        dump_mp4: Record the first episode as an MP4 file in the run's folder.
        takes: A folder that gets a GIF of each episode.
        record: A folder that gets the episodes as demonstrations.
        opponent: In a game, who takes the other sides: "random", or anything that `source` can be,
            or "file.py:function". By default that of the run's own evaluations.
        player: The one player or policy whose side is taken. By default each side in turn.
        random_opening: Each game begins with up to this many random steps, since two greedy
            policies may play the same game every time.

    Returns:
        The number of episodes, their mean return, and their success rate if the task has one.
        For a game it also has each side's wins, draws and losses, in `sides`.

    Raises:
        InputError: The source cannot be opened, or its policy does not fit the environment.
    """
    policy = open_policy(source, preset, env)
    environment = policy.environment(env, env_args, max_episode_steps)
    watchers: list[Viewer | EpisodeWatcher] = []
    if render or dump_gifs or dump_mp4:
        watchers.append(Viewer(policy.folder, render, dump_gifs, dump_mp4))
    if takes:
        watchers.append(Filming(TakeFolder(takes).add))
    if watchers:
        environment = Viewer.prepare(environment)
    with kept_open(environment):
        spec = policy.spec_in(environment)
        arrange_match(policy, spec, opponent, player, random_opening, preset)
        if record:
            require_one_player(spec)
            author = "script" if callable(source) else "trained policy"
            writer = DemonstrationWriter(record, spec, author, environment.args)
            watchers.append(Demonstrating(writer.add))
        return policy.evaluate(environment, spec, watchers, episodes, seed, deterministic)


@preserved_global_generators()
def take(
    source: PolicySource,
    *,
    seed: int = 0,
    deterministic: bool = True,
    preset: PresetSource | None = None,
    env: EnvSource | None = None,
    env_args: Mapping[str, Any] | None = None,
    max_episode_steps: int | None = None,
) -> Take:
    """Films one episode of a policy: the first that `evaluate` plays with this seed.

    Args:
        source: The policy, in any form that `evaluate` takes.
        seed: Decides the episode.
        deterministic: Act greedily. Otherwise explore, as in training.
        preset: The run's preset, if it uses your own code. A function acts in its `env`.
        env: Another environment than the run's, or your own named again.
        env_args: Keyword arguments for the environment.
        max_episode_steps: A time limit, in place of the environment's.

    Returns:
        The episode's `frames`, `total_reward`, `length` and `success`. `save` writes it to a file.

    Raises:
        InputError: The source cannot be opened, or its policy does not fit the environment.
    """
    policy = open_policy(source, preset, env)
    environment = Viewer.prepare(policy.environment(env, env_args, max_episode_steps))
    filmed: list[Take] = []
    with kept_open(environment):
        spec = policy.spec_in(environment)
        policy.evaluate(environment, spec, [Filming(filmed.append)], 1, seed, deterministic)
    return filmed[0]
