"""Spaces, adapters and batches."""

import os
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import toys
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env
from servers import free_port, until
from support import TOYS

import rl_coach_lite as coach
from rl_coach_lite.core import codec
from rl_coach_lite.core.actions import ActionLayout
from rl_coach_lite.core.observations import ObservationLayout
from rl_coach_lite.core.selection import Selection
from rl_coach_lite.core.spaces import space_from_data, space_to_data
from rl_coach_lite.core.transitions import End
from rl_coach_lite.environments.batch import Batch, describe
from rl_coach_lite.exploration.sampling import uniform

SPACES = [
    spaces.Box(-1, 1, ()),
    spaces.Box(-3, 3, (2, 1), np.int16),
    spaces.Box(np.array([0, -np.inf]), np.array([0, 0.1]), dtype=np.float64),
    spaces.Box(0.1, 0.3, (2,), np.float16),
    spaces.Discrete(3, start=-1),
    spaces.MultiDiscrete([[2, 3]], start=[[4, 0]]),
    spaces.MultiBinary((2, 2)),
    spaces.Dict(z=spaces.Discrete(2), a=spaces.Tuple([spaces.Box(0, 1, (2,)), spaces.Discrete(4)])),
]


@pytest.mark.parametrize("space", SPACES, ids=str)
def test_any_agent_output_decodes_to_an_action_of_the_space(space):
    layout = ActionLayout(
        space_from_data(codec.unpack("part", codec.pack("part", space_to_data(space))))
    )
    assert layout.space == space
    actions = uniform(layout.shape, 50, None, np.random.default_rng(0))
    actions[:, : layout.shape.continuous] *= 9
    decoded = [layout.decode(row) for row in actions]
    assert all(space.contains(action) for action in decoded)
    assert len({str(action) for action in decoded}) > 1


def test_networks_see_one_hot_choices_scaled_bytes_and_images():
    space = spaces.Dict(
        choice=spaces.Discrete(3, start=1),
        camera=spaces.Box(0, 255, (2, 40, 36), np.uint8),
        ram=spaces.Box(0, 255, (1,), np.uint8),
        body=spaces.Tuple([spaces.Box(-9, 9, (2,), np.float64)]),
    )
    layout, camera = ObservationLayout(space), space["camera"].sample()
    rows = np.empty((1, layout.width), layout.dtype)
    layout.encode({"choice": 2, "camera": camera, "ram": [51], "body": ([1, -2],)}, {}, rows[0])
    assert rows.nbytes == camera.size + 4 * 4
    everything, some = Selection(layout, None, ()), Selection(layout, ["body[1:]", 0], ())
    assert everything.vector(rows)[0] == pytest.approx([0.2, 1, -2, 0, 1, 0])
    assert (everything.images(rows)[0][0] == camera.transpose(1, 2, 0)).all()
    assert some.vector(rows).tolist() == [[-2, 0, 1, 0]] and not some.images(rows)


def play(env, steps, action=1, training=True):
    """The batch, and each step's observation and end flags."""
    spec = describe(env, -1)
    batch, seeds, log = Batch(env, spec, range(env.count), training), iter(range(999)), []
    batch.begin(seeds.__next__)
    batch.reset()
    try:
        for _ in range(steps):
            batch.send(None, np.full((env.count, spec.actions.shape.width), action, "f"), None)
            end = batch.receive(None).end
            log.append((batch.next_observation.tolist(), end.tolist()))
    finally:
        batch.close()
    return batch, log


@pytest.mark.parametrize(
    "source",
    [
        *("FrozenLake-v1", "Blackjack-v1", "Taxi", "LunarLander-v3", "Hopper-v5", "FetchReach-v4"),
        *("ALE/Breakout-v5", "toys:Line", f"{TOYS}:Habits", toys.Masked, lambda: toys.Line()),
    ],
    ids=lambda source: str(source).rpartition("/")[2][:20],
)
def test_every_way_to_name_an_environment_obeys_a_time_limit(source):
    env = coach.Env(source=source, max_episode_steps=3)
    if source in ("Taxi", toys.Masked):
        assert describe(env).mask_key == "action_mask"
    else:
        batch, _ = play(env, 6)
        assert batch.episodes and max(episode.length for episode in batch.episodes) <= 3


def test_the_goal_radius_comes_from_the_sparse_reward():
    names = ("FourRooms-v0", "PointMaze_UMaze-v3", "FetchReach-v4", "PointMaze_UMazeDense-v3")
    radii = [describe(coach.Env(source=name)).goal_radius for name in names]
    assert radii == [0.5, 0.45, 0.05, 0.45]  # a dense task has its sparse twin's


@pytest.mark.parametrize(("action", "end"), [(0, End.TERMINATED), (1, End.TRUNCATED)])
def test_the_old_api_is_seeded_and_tells_truncation_from_termination(action, end):
    first, second = (play(coach.Env(source=toys.OldStyle), 10, action)[1] for _ in range(2))
    assert first == second
    assert [flags for _, (flags,) in first] == [0, 0, 0, 0, end] * 2


def test_ids_registered_with_gym_work():
    import gym

    gym.register("OldStyle-v0", entry_point=toys.OldStyle, max_episode_steps=3)
    gym.register("GymPole-v0", "gym.envs.classic_control:CartPoleEnv", max_episode_steps=4)
    for name, length in (("OldStyle-v0", 3), ("GymPole-v0", 4)):
        (batch, first), (_, second) = (play(coach.Env(source=name), 12) for _ in range(2))
        assert first == second
        assert {episode.length for episode in batch.episodes} == {length}


def test_info_values_and_the_success_key_are_kept_per_episode(caplog):
    env = coach.Env(source=toys.Flawed, log_info=["height", "absent"], success_key="done_well")
    (episode,) = play(env, 7)[0].episodes
    assert (episode.success, episode.info) == (True, [7, None])
    assert "had no 'absent'" in caplog.text
    early = env.replace(reset_on_success=True)
    assert play(early, 2)[1][1][1] == [End.TRUNCATED | End.SUCCEEDED]
    assert not play(early, 6, training=False)[0].episodes
    short = env.replace(training_limit=3)
    assert [play(short, 7, training=t)[0].episodes[0].length for t in (True, False)] == [3, 7]


def test_an_endless_evaluation_episode_is_cut_off(caplog):
    batch, _ = play(coach.Env(source="CliffWalking-v1", evaluation_limit=9), 9, 0, training=False)
    assert batch.episodes[0].length == 9 and "cut off" in caplog.text


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_four_rooms_has_walls_and_doors():
    env = gymnasium.make("FourRooms-v0", render_mode="rgb_array").unwrapped
    check_env(env)
    for y, passes in ((1.0, False), (2.5, True)):
        env.position, env.goal = np.array([-1, y], "f"), np.array([1, y], "f")
        rewards = [env.step(np.array([1, 0]))[1] for _ in range(8)]
        assert (1 in rewards) == passes == (env.position[0] > 0)


def test_a_process_of_its_own_gives_the_same_steps_and_its_own_port():
    first = free_port()
    args = {"port": coach.PerSlot(values=[first, first + 10_000], evaluation=first)}
    env = coach.Env(source=toys.Flawed, args=args, count=2)
    assert play(env.replace(own_process=True), 9)[1] == play(env, 9)[1]
    assert [coach.PerSlot(first=50, step=2).for_instance(i) for i in (-1, 0, 1)] == [48, 50, 52]


@pytest.mark.parametrize(
    ("flaw", "said"), [("raise", "gearbox"), ("die", "died"), ("hang", "hung")]
)
def test_a_failed_environment_is_rebuilt_and_its_episode_truncated(flaw, said, caplog):
    env = coach.Env(source=toys.Flawed, args={"flaw": flaw, "at": 10}, restarts=1, timeout=3)
    batch, log = play(env, 17)
    assert [episode.length for episode in batch.episodes] == [7, 3, 7]
    assert log[9][1] == [End.TRUNCATED] and said in caplog.text


def test_restarts_run_out_and_leave_no_process():
    env = coach.Env(source=toys.Flawed, args={"flaw": "die", "at": 2}, restarts=1)
    before = children()
    with pytest.raises(coach.CoachError, match="died in its step"):
        play(env, 9)
    assert children() == before


def test_a_simulators_own_processes_end_with_it():
    play(coach.Env(source=toys.Flawed, args={"flaw": "spawn", "at": 3}, restarts=1), 3)
    status = Path("/proc", Path("pid").read_text(), "status")
    until(lambda: not status.exists() or "zombie" in status.read_text(), seconds=5)


def test_a_constructor_that_draws_from_numpy_builds_the_same_world_each_time():
    def make():
        return toys.Line(length=np.random.randint(2, 30))

    assert (
        play(coach.Env(source=make, count=3), 30)[1] == play(coach.Env(source=make, count=3), 30)[1]
    )


def test_a_mask_may_have_gymnasiums_nested_form():
    actions = spaces.Dict(b=spaces.MultiDiscrete([2, 2]), c=SPACES[0], a=spaces.Discrete(3))
    layout = ObservationLayout(spaces.Discrete(2), "mask", ActionLayout(actions))
    mask, rows = (
        {"a": [0, 0, 1], "b": (np.array([1, 0]), np.array([0, 1])), "c": None},
        np.zeros((1, 8)),
    )
    layout.encode(0, {"mask": mask}, rows[0])
    action = uniform(ActionLayout(actions).shape, 1, layout.mask(rows), np.random.default_rng(0))
    decoded = ActionLayout(actions).decode(action[0])
    assert (decoded["a"], decoded["b"].tolist()) == (2, [0, 1])


def children():
    with open(f"/proc/{os.getpid()}/task/{os.getpid()}/children") as file:
        return file.read()
