"""Encoders, recurrent policies, users' Keras models, and images in replay."""

import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from support import TINY, bind_tasks, flat, hierarchy, outcome
from toys import Recall, Senses

import rl_coach_lite as coach
from rl_coach_lite.agents.common.policy_batches import make_policy_batch, unroll
from rl_coach_lite.collection.slot import Slot
from rl_coach_lite.core import codec
from rl_coach_lite.core.chunks import Chunk
from rl_coach_lite.core.jobs import Job, Phase
from rl_coach_lite.core.transitions import End, Transitions
from rl_coach_lite.environments.batch import describe
from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.extending import Directive, Rule
from rl_coach_lite.memories import frames
from rl_coach_lite.memories.replay import ReplayMemory
from rl_coach_lite.networks.keras_network import KerasNetwork
from rl_coach_lite.networks.network import Encoded, Network
from rl_coach_lite.networks.numpy_network import NumpyNetwork
from rl_coach_lite.networks.runtime import keras

RNG = np.random.default_rng
SMALL = coach.Convolutions(layers=[(4, 6, 6), (4, 3, 2)], units=(8,))
IMAGES = ((4,), (36, 36, 3), (48, 40, 2))


def pooled(shape):
    layers = keras.layers
    return keras.Sequential(
        [
            layers.AveragePooling2D(12),
            layers.BatchNormalization(),
            layers.Flatten(),
            layers.Dense(8),
        ]
    )


def whole(shapes, outputs):
    inputs = [keras.Input(shape) for shape in shapes]
    joined = keras.layers.Concatenate()([keras.layers.Flatten()(x) for x in inputs])
    return keras.Model(inputs, keras.layers.Dense(outputs)(keras.layers.Dropout(0.5)(joined)))


def random_case(rows, inputs, activation="tanh", **parts):
    rng, network = RNG(0), Network("n", inputs, (16, 8), 3, activation, 1, **parts)
    weights = {name: w + np.float32(0.01) for name, w in network.initial(rng).items()}
    images = [rng.integers(256, size=(rows, *shape), dtype=np.uint8) for shape in inputs[1:]]
    batch = (rng.standard_normal((rows, *inputs[0]), np.float32), *images)
    return NumpyNetwork(network, weights), KerasNetwork(network, weights), batch


ENCODED = (
    Encoded("a", 0, (1, 3), coach.Dense(units=(5, 4))),
    Encoded("b", 1, (), SMALL),
    Encoded("c", 2, (), coach.Dense(units=(3,))),
)
BOARD = (Encoded("a", 1, (), coach.Convolutions(layers=[(4, 3, 1)], board=True)),)
NETWORKS = {
    "vector": {"inputs": ((5,),), "activation": "relu"},
    "an image alone": {"inputs": ((0,), (40, 44, 1))},
    "images": {"inputs": IMAGES, "activation": "relu"},
    "encoders": {"inputs": IMAGES, "encoded": ENCODED},
    "motion": {"inputs": IMAGES, "encoded": (Encoded("b", 1, (), SMALL.replace(motion=4)),)},
    "board": {"inputs": ((2,), (4, 2, 2)), "encoded": BOARD},
    "board that is not the actions": {"inputs": ((2,), (4, 5, 2)), "encoded": BOARD},
    "own encoder": {
        "inputs": IMAGES,
        "encoded": (Encoded("b", 1, (), coach.KerasModel(build=pooled)),),
    },
    "own network": {"inputs": IMAGES, "model": coach.KerasModel(build=whole)},
}


@pytest.mark.parametrize("name", NETWORKS)
def test_acting_and_learning_agree(name):
    forward, model, batch = random_case(4, **NETWORKS[name])
    assert forward(batch) == approx(model(batch).numpy(), rel=1e-3, abs=1e-4)


def test_with_motion_the_first_layer_sees_the_changes_and_the_newest_frame():
    def network(motion):
        encoded = (Encoded("", 1, (), SMALL.replace(motion=motion)),)
        return Network("n", ((0,), (36, 36, 3)), (), 2, "relu", encoded=encoded)

    weights = network(0).initial(RNG(0))
    stacks = RNG(1).integers(256, size=(2, 36, 36, 3)).astype(np.float32)
    changes = np.concatenate([4 * np.diff(stacks), stacks[..., -1:]], 3)
    no_vector = np.zeros((2, 0), np.float32)
    found = NumpyNetwork(network(4), weights)((no_vector, stacks))
    assert found == approx(NumpyNetwork(network(0), weights)((no_vector, changes)), abs=1e-5)
    with pytest.raises(coach.InputError, match="motion is for a stack of frames"):
        coach.Convolutions(layers=[(4, 3, 1)], board=True, motion=1)


@pytest.mark.parametrize("places", [35, 7])
def test_the_scores_of_a_board_move_with_its_stones(places):
    network = Network("n", ((0,), (5, 7, 1)), (16,), places + 1, "tanh", encoded=BOARD)
    boards = np.zeros((2, 5, 7, 1), np.uint8)
    boards[0, 2, 2] = boards[1, 2, 4] = 255
    outputs = NumpyNetwork(network, network.initial(RNG(0)))((np.zeros((2, 0)), boards))
    left, right = outputs[:, :-1].reshape(2, -1, 7)
    assert left[:, 1:4] == approx(right[:, 3:6], abs=1e-6) and left != approx(right, abs=1e-4)


@pytest.mark.parametrize("kind", [coach.LSTM, coach.GRU])
def test_they_agree_over_sequences_with_restarts(kind):
    memory = kind(units=5, sequence=4)
    forward, model, batch = random_case(12, IMAGES, encoded=ENCODED, recurrence=memory)
    restart = np.isin(np.arange(12), [0, 2, 9])
    first = RNG(1).standard_normal((12, memory.width), np.float32)
    outputs, before, _ = unroll(forward, batch, restart, first)
    # Within a sequence the learner must carry the state itself, or no gradient flows back in time.
    starts = restart | (np.arange(12) % memory.sequence == 0)
    assert outputs == approx(model(batch, before * starts[:, None], restart).numpy(), abs=1e-4)
    assert outputs[1] != approx(forward.step(batch, first)[0][1], abs=1e-3)


def test_memory_is_carried_between_rollouts_and_zeroed_per_environment():
    agent = coach.ClippedPPO(recurrence=coach.GRU(units=3), hidden=(), gae_lambda=0, discount=0.5)
    preset = flat(coach.Env(source="CartPole-v1", count=3, max_episode_steps=13), agent)
    spec = describe(preset.env)
    (task,), slot = bind_tasks(preset.stack, spec), Slot(0, preset.env, preset.stack, spec)
    weights = agent.policy_network(task).initial(RNG(0)) | {"policy/log_std": np.zeros(0)}
    value = NumpyNetwork(agent.value_network(task), agent.value_network(task).initial(RNG(1)))
    blocks = [slot.run(Job(0, n, Phase.TRAIN, 20, n, 0, [weights])).transitions[0] for n in (0, 1)]
    block, carried = Transitions.join(blocks), {}
    at_once = make_policy_batch(agent, task, value, block, {})
    assert (~at_once.policy_state.any(1) == np.roll(block.breaks(End.EPISODE), 1)).all()
    parts = [
        make_policy_batch(agent, task, value, b, carried).advantage.reshape(3, 20) for b in blocks
    ]
    assert np.hstack(parts).ravel() == approx(at_once.advantage, abs=1e-5)

    # A time limit bootstraps from the memory as it stood, not from the next episode's.
    (row, *_) = np.flatnonzero(block.end == End.TRUNCATED)
    now, state = value.step((block.observation[[row]],), at_once.value_state[[row]])
    later = value.step((block.next_observation[[row]],), state)[0]
    assert at_once.advantage[row] == approx((1 + 0.5 * later - now).item(), abs=1e-5)


def ppo(**settings):
    quick = {"hidden": (8,), "update_every": coach.Decisions(128), "learning_rate": 0.01}
    return coach.ClippedPPO(**{**quick, "epochs": 4, **settings})


@pytest.mark.parametrize("kind", [coach.LSTM, coach.GRU])
def test_a_recurrent_policy_remembers_the_cue_when_loaded(kind):
    agent = ppo(recurrence=kind(units=8, sequence=4))
    result = coach.train(
        flat(coach.Env(source=Recall, count=4), agent, steps=3000, periodic_episodes=0)
    )
    policy = coach.load(result.run)
    for cue in (0, 1, 1, 0):
        policy.reset()
        seen = [2 * cue - 1, 0], [0, 0], [0, 0], [0, 1]
        assert [policy.act(observation) for observation in seen][-1] == cue


def test_recurrent_levels_are_the_same_run_on_workers_and_resumed():
    few = {"update_every": coach.Decisions(16), "epochs": 1}
    top = ppo(recurrence=coach.LSTM(units=4, sequence=2), **few)
    bottom = ppo(recurrence=coach.GRU(units=4, sequence=2), **few)
    preset = hierarchy(top, bottom, slots=2, steps=400)
    coach.train(preset, steps=224, num_workers=1, experiment_name="moved")
    assert outcome(coach.train(preset, experiment_name="moved").run) == outcome(
        coach.train(preset).run
    )


@pytest.mark.parametrize("key", ["camera", "switch"])
def test_each_key_reaches_the_policy_through_its_encoder(key):
    encoders = {"camera": SMALL, "dial": coach.Dense(units=(4,)), "switch": coach.Dense(units=(4,))}
    env = coach.Env(source=Senses, args={"key": key}, count=4)
    preset = flat(env, ppo(encoders=encoders, discount=0), steps=1000, periodic_episodes=0)
    assert coach.train(preset, eval_episodes=3).evaluation.mean_return == 10


def test_a_users_encoder_learns_resumes_and_loads():
    encoders = {"camera": coach.KerasModel(build=pooled)}
    agent = coach.DQN(**TINY, encoders=encoders, discount=0, learning_rate=0.01)
    preset = flat(Senses, agent, periodic_episodes=0)
    result = coach.train(preset)
    coach.train(preset, steps=200, num_workers=1, experiment_name="moved")
    assert outcome(coach.train(preset, experiment_name="moved").run) == outcome(result.run)
    assert result.evaluation.mean_return == 10
    with pytest.raises(coach.InputError, match="your own code, 'pooled'"):
        coach.load(result.run)
    env = Senses()
    assert coach.load(result.run, preset).act(env.reset(seed=0)[0]) == env.cue


def test_a_users_network_serves_as_policy_and_critic():
    preset = flat(Senses, ppo(model=coach.KerasModel(build=whole), discount=0, learning_rate=0.002))
    assert coach.train(preset, steps=600).evaluation.mean_return == 10


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"encoders": {"camra": SMALL}}, "Did you mean 'camera'"),
        ({"encoders": {"dial": SMALL}}, "an image, which 'dial' lacks"),
        ({"encoders": {"camera": coach.Convolutions(layers=[(1, 37, 1)])}}, "too small"),
        ({"model": coach.KerasModel(build=lambda shapes, n: whole(shapes, 7))}, "of 2 units"),
        ({"model": coach.KerasModel(build=pooled)}, r"must take \(shapes, outputs\)"),
        ({"model": coach.KerasModel(build=lambda shapes, n: None)}, "must be a keras.Model"),
    ],
)
def test_a_network_that_cannot_be_built_is_refused(settings, message):
    with pytest.raises(coach.InputError, match=message):
        coach.train(flat(Senses, coach.DQN(**settings)))


def restored(saver, into):
    chunks = []
    blob = codec.pack("part", saver.state(), chunks)
    copies = [Chunk(codec.unpack("part", codec.pack("part", chunk.data))) for chunk in chunks]
    into.restore(codec.unpack("part", blob, copies))
    return into, sum(array.nbytes for chunk in copies for array in chunk.data.values())


@given(st.lists(st.integers(0, 12), min_size=5, max_size=150), st.integers(1, 30))
def test_replay_gives_back_every_stack_of_frames(shades, capacity):
    space = spaces.Dict(n=spaces.Box(0, 999, (1,)), s=spaces.Box(0, 255, (3, 36, 36), np.uint8))
    spec = Spec("", space, spaces.Discrete(2))
    (task,), layout = bind_tasks({"x": coach.Level(agent=coach.DQN())}, spec), spec.observations
    rows = np.zeros((len(shades) - 2, layout.width), np.uint8)
    for n, row in enumerate(rows):
        layout.encode(
            {"n": [n], "s": np.tile(np.c_[shades[n : n + 3]][..., None], (36, 36))}, {}, row
        )
    with pytest.MonkeyPatch.context() as patch:  # small enough to fill
        patch.setattr(frames, "RECENT", 4), patch.setattr(frames, "CHUNK_BYTES", 2 * 36 * 36)
        config = coach.Replay(capacity=capacity)
        memory, none, zero = (
            ReplayMemory(config, task, 0.9),
            np.zeros((1, 0)),
            np.zeros(1, np.uint8),
        )
        for n in range(len(rows) - 1):
            memory.add(
                Transitions(zero, rows[[n]], none, zero[None], none, rows[[n + 1]], *[zero] * 5)
            )
            if n % 20 == 10:
                memory = restored(memory, ReplayMemory(config, task, 0.9))[0]
        sample = memory.sample(50, 0, RNG(0))[0]
        stored = restored(memory, ReplayMemory(config, task, 0.9))[1]
    for numbers, stacks in (sample.inputs, sample.next_inputs):
        assert stacks[:, 5, 7].tolist() == [shades[int(n) : int(n) + 3] for n in numbers[:, 0]]
    assert stored < (3 * capacity + 20) * 36 * 36


@pytest.mark.parametrize("pays_for_pixels", [False, True])
def test_n_step_returns_of_images_end_at_the_right_frame(pays_for_pixels):
    class Brightness(Rule):
        def pay(self, block, discount):
            return block.next_observation[:, -1], super().pay(block, discount)[1]

    class Bright(Directive):
        from_above = False

        def bind(self, spec):
            return Brightness()

    spec = Spec("", spaces.Box(0, 255, (36, 36), np.uint8), spaces.Discrete(2))
    level = coach.Level(agent=coach.DQN(), directive=Bright() if pays_for_pixels else None)
    (task,) = bind_tasks({"x": level}, spec)
    rows = np.arange(7, dtype=np.uint8).repeat(36 * 36).reshape(7, -1)
    none = np.zeros((6, 0))
    zeros = np.zeros(6, np.uint8)
    end = np.uint8([0, 0, 0, 0, 0, End.TRUNCATED])
    reward = zeros if pays_for_pixels else rows[1:, 0]
    before = (zeros, rows[:-1], none, zeros[:, None], none)
    memory = ReplayMemory(coach.Replay(n_step=3), task, 1)
    memory.add(Transitions(*before, rows[1:], np.float32(reward), zeros + 1, zeros + 1, end, end))
    batch = memory.sample(50, 0, RNG(0))[0]
    first = batch.inputs[1][:, 0, 0, 0]
    assert batch.next_inputs[1][:, 0, 0, 0].tolist() == np.minimum(first + 3, 6).tolist()
    assert batch.reward.tolist() == [sum(range(n + 1, min(n + 4, 7))) for n in first]


def test_pong_is_preprocessed_and_each_frame_is_stored_once():
    preset = flat(coach.Env(source="ALE/Pong-v5", preprocessing=coach.Atari()))
    spec = describe(preset.env)
    assert spec.observation_space == spaces.Box(0, 255, (4, 84, 84), np.uint8)
    (task,), slot = bind_tasks(preset.stack, spec), Slot(0, preset.env, preset.stack, spec)
    job = Job(0, 0, Phase.HEATUP, 150, 0, 0, [preset.agent.q_network(task).initial(RNG(0))])
    memory = ReplayMemory(coach.Replay(capacity=999), task, 0.9)
    memory.add(slot.run(job).transitions[0])
    assert 600 <= slot.batch.simulators[0].env.unwrapped.ale.getEpisodeFrameNumber() <= 630
    assert 100 * 84 * 84 < restored(memory, memory)[1] < 155 * 84 * 84

    other = Slot(0, preset.env, preset.stack, spec)
    other.resume(slot.capture())
    np.testing.assert_equal(*(s.run(job._replace(amount=20)).transitions for s in (slot, other)))
    with pytest.raises(coach.InputError, match="CartPoleEnv is not an Atari game"):
        coach.make_env(preset.env.replace(source="CartPole-v1"))


def test_scaled_pixels_are_not_taken_for_bytes():
    both = [Spec("", spaces.Box(0, 1, (36, 36), t), spaces.Discrete(2)) for t in (np.uint8, float)]
    assert both[0].mismatch(both[1])
    with pytest.raises(coach.InputError, match="has fractions"):
        both[0].observations.encode(np.full((36, 36), 0.9), {}, np.zeros(36 * 36, np.uint8))
