"""Wrappers with a running mean do not start empty in evaluations."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces, wrappers
from support import TINY, rows

import rl_coach_lite as coach
from rl_coach_lite.api.export import export_policy
from rl_coach_lite.environments.batch import describe
from rl_coach_lite.export.onnx_policy import OnnxPolicy
from rl_coach_lite.runs.trained import Trained

LENGTH = 5


class Gauge(gymnasium.Env):
    """Rewards saying whether the level is above 100. It stays the same for an episode."""

    observation_space = spaces.Box(0, 200, (1,))
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.high = int(self.np_random.integers(2))
        self.t = 0
        return np.float32([90 + 20 * self.high]), {}

    def step(self, action):
        self.t += 1
        reward = float(action == self.high)
        return np.float32([90 + 20 * self.high]), reward, self.t == LENGTH, False, {}


class Centre(gymnasium.ObservationWrapper):
    """A look-alike, which keeps its statistics in itself."""

    def __init__(self, env, rate=None):
        super().__init__(env)
        self.observation_space = spaces.Box(-np.inf, np.inf, (1,))
        self.running_mean = np.zeros(1)
        self.n = 0
        self.rate = rate

    def observation(self, observation):
        self.n += 1
        rate = 1 / self.n if self.rate is None else self.rate
        self.running_mean = self.running_mean + rate * (observation - self.running_mean)
        return np.float32(observation - self.running_mean)


class Midrange(gymnasium.ObservationWrapper):
    """Keeps the extremes, and no mean."""

    def __init__(self, env):
        super().__init__(env)
        self.observation_space = spaces.Box(-np.inf, np.inf, (1,))
        self.obs_min = np.full(1, np.inf)
        self.obs_max = np.full(1, -np.inf)

    def observation(self, observation):
        self.obs_min = np.minimum(self.obs_min, observation)
        self.obs_max = np.maximum(self.obs_max, observation)
        return np.float32(observation - (self.obs_min + self.obs_max) / 2)


def usual_stack():
    env = wrappers.NormalizeObservation(Gauge())
    env = wrappers.TransformObservation(env, lambda x: x.clip(-10, 10), env.observation_space)
    return wrappers.ClipReward(wrappers.NormalizeReward(env), -0.5, 0.5)


def old_gym_stack():
    gym = pytest.importorskip("gym")
    return gym.wrappers.NormalizeObservation(Gauge())


def preset(env):
    agent = coach.Scripted(function=lambda observation: int(observation[0] > 0))
    return coach.Preset(
        env=env,
        agent=agent,
        steps=200,
        round_steps=100,
        evaluate_every=coach.Steps(100),
        periodic_episodes=4,
        eval_episodes=4,
    )


@pytest.mark.parametrize(
    ("env", "workers"),
    [
        (usual_stack, 0),
        (usual_stack, 1),
        (coach.Env(source=usual_stack, own_process=True), 0),
        (lambda: Centre(Gauge()), 0),
        (lambda: Midrange(Gauge()), 0),
        (old_gym_stack, 0),
    ],
    ids=["gymnasium", "worker", "own process", "look-alike", "extremes", "gym"],
)
def test_every_evaluation_starts_from_the_statistics_of_training(env, workers, caplog):
    config = preset(env)
    result = coach.train(config, num_workers=workers)
    assert any("filters=[NormalizeObservation()]" in message for message in caplog.messages)
    # An empty wrapper shows 0 throughout its first episode, whatever the level.
    assert result.evaluation.mean_return == LENGTH
    assert {float(row["mean_return"]) for row in rows(result.run, "evaluations.csv")} == {LENGTH}
    if not config.env.own_process:
        for source in (result.run, f"{result.run}@best"):
            for seed in range(3):
                score = coach.evaluate(source, preset=config, episodes=1, seed=seed)
                assert score.mean_return == LENGTH


def test_a_resumed_run_has_them():
    config = preset(usual_stack)
    whole = coach.train(config)
    coach.train(config, steps=100, experiment_name="cut")
    assert coach.train(config, steps=100, experiment_name="cut").evaluation.mean_return == LENGTH
    resumed = coach.train(config, experiment_name="cut")
    assert [row["return"] for row in rows(resumed.run)] == [
        row["return"] for row in rows(whole.run)
    ]


def test_a_new_run_from_the_weights_goes_on_from_them():
    def samples(result):
        return Trained(result, None).weights[0]["wrappers/NormalizeObservation.obs_rms/count"]

    config = preset(usual_stack).replace(agent=coach.DQN(**TINY), heatup=coach.Steps(10**6))
    first = coach.train(config)
    second = coach.train(config, restore=first, weights_only=True)
    assert samples(second) == pytest.approx(2 * samples(first), abs=0.01)


def test_a_fixed_mean_is_no_statistic():
    def frozen():
        env = wrappers.NormalizeObservation(Gauge())
        env.update_running_mean = False
        return wrappers.RecordEpisodeStatistics(Centre(env, rate=0))

    assert describe(coach.Env(source=frozen)).wrapper_statistics == ()


def test_a_loaded_policy_says_that_it_needs_them_and_hands_them_over(caplog):
    config = preset(usual_stack)
    run = coach.train(config).run
    caplog.clear()
    policy = coach.load(run, config)
    assert "policy.restore_wrappers(env)" in caplog.text
    env = usual_stack()
    policy.restore_wrappers(env)
    for seed in range(4):
        observation, _ = env.reset(seed=seed)
        assert policy.act(observation) == env.unwrapped.high
    with pytest.raises(coach.InputError, match="trained behind NormalizeObservation"):
        policy.restore_wrappers(Gauge())
    coach.evaluate(run, preset=config, env=Gauge, episodes=1)
    assert "no wrapper keeps such statistics here" in caplog.text


def test_a_vector_environment_gets_them_in_each_row_or_as_a_whole():
    policy = coach.load(coach.train(preset(usual_stack)))
    in_each_row = gymnasium.vector.SyncVectorEnv([usual_stack] * 3)
    as_a_whole = wrappers.vector.NormalizeObservation(gymnasium.vector.SyncVectorEnv([Gauge] * 3))
    for env in (in_each_row, as_a_whole):
        policy.restore_wrappers(env)
        observations, _ = env.reset(seed=[0, 0, 0])
        assert policy.act(observations).tolist() == [1, 1, 1]


def test_weights_that_go_elsewhere_take_the_statistics_along_or_warn(caplog):
    untrained = {"heatup": coach.Steps(10**6), "eval_episodes": 0}
    config = preset(usual_stack).replace(agent=coach.DQN(**TINY), **untrained)
    source = coach.train(config)
    frozen = coach.Frozen(source=source)
    below = coach.Level(agent={"gauge": frozen}, directive=coach.Skill(), steps_limit=2)
    levels = {"top": coach.Level(agent=coach.DQN(**TINY)), "below": below}
    with coach.build(config.replace(agent=None, levels=levels)) as graph:
        mean = graph.level_managers["top"].weights["wrappers/NormalizeObservation.obs_rms/mean"]
    assert mean == pytest.approx(100, abs=5)

    for agent, start in [(frozen, {}), (config.agent, {"restore": source, "weights_only": True})]:
        caplog.clear()
        coach.build(config.replace(env=Gauge, agent=agent), **start).close()
        assert "no wrapper keeps such statistics here" in caplog.text

    export_policy(source, "bundle", None, ())
    with pytest.warns(UserWarning, match="NormalizeObservation has normalised"):
        OnnxPolicy("bundle")


def test_a_goal_in_info_is_not_compared_with_normalised_observations():
    class WithGoal(gymnasium.Wrapper):
        def reset(self, **options):
            return super().reset(**options)[0], {"goal": np.float32([110])}

    config = preset(lambda: wrappers.NormalizeObservation(WithGoal(Gauge())))
    level = coach.Level(agent=coach.DQN(**TINY), directive=coach.TaskGoal(tolerance=1))
    with pytest.raises(coach.InputError, match=r"filters=\[NormalizeObservation"):
        coach.build(config.replace(agent=None, levels={"top": level}))
