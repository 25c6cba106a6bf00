"""Every algorithm learns a task whose reward comes late, and whose early rewards mislead."""

import numpy as np
import pytest
from gymnasium import spaces
from support import TINY, rows
from toys import Match

import rl_coach_lite as coach

BOX = spaces.Box(2, 6, (2,))
DISCRETE = spaces.Dict(a=spaces.MultiDiscrete([2, 3], start=[5, -1]), b=spaces.MultiBinary(1))
MIXED = spaces.Tuple([spaces.Discrete(3, start=-1), BOX, spaces.MultiBinary((1, 2))])

EPISODE_STEPS = 4
GOOD_RETURN = 3.2


class Savings(Match):
    """An action that answers the cue saves up to 1. That costs half at once, and earns 1.5 later.

    So the return is the sum that was saved: at best 4, and about 2 for random actions. An agent
    that does not look ahead saves only in the last step, and gets at most 1.
    """

    def __init__(self, actions=None):
        super().__init__(actions)
        self.observation_space = spaces.Box(-2, 2, (3,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.saved = 0.0
        return self.observe(), {}

    def step(self, action):
        _, saving, *_ = super().step(action)
        self.saved += saving
        is_over = self.t == EPISODE_STEPS
        reward = -0.5 * saving
        if is_over:
            reward += 1.5 * self.saved
        return self.observe(), reward, is_over, False, {}

    def observe(self):
        return np.float32([2 * self.cue - 1, self.t / 2 - 1, self.saved / 2 - 0.5])


def learn(agent, actions, steps, count=8):
    """Trains on `Savings`, checks the greedy policy's return, and returns the result."""
    env = coach.Env(source=Savings, args={"actions": actions}, count=count)
    preset = coach.Preset(
        env=env, agent=agent, steps=steps, evaluate_every=coach.Steps(1000), periodic_episodes=0
    )
    result = coach.train(preset, eval_episodes=20)
    assert result.evaluation.mean_return > GOOD_RETURN
    return result


def logged(result, name):
    return [float(row["value"]) for row in rows(result.run, "measures.csv") if row["name"] == name]


SMALL = {"hidden": (32,), "batch_size": 32, "learning_rate": 1e-2, "discount": 0.95}
FADING = {**SMALL, "learning_rate": coach.Linear(start=1e-2, end=1e-3, steps=3000)}
VALUES = {**FADING, "target_every": 64}
DQN = coach.DQN(**VALUES, epsilon=0.5)
TD3 = coach.TD3(**FADING, noise=0.3, epsilon=0.2, target_rate=0.05, saturation_penalty=0.01)
RICH_MEMORY = coach.Replay(n_step=2, prioritized=coach.Prioritized())
OFF_POLICY = {
    "dqn": (DQN.replace(double=False), None),
    "dqn_with_every_setting": (DQN.replace(dueling=True, memory=RICH_MEMORY), DISCRETE),
    "rainbow": (coach.Rainbow(**VALUES, atoms=11, value_range=(-1, 6), memory=RICH_MEMORY), None),
    "sac": (coach.SAC(**FADING, temperature=0.1, target_rate=0.05), BOX),
    "td3": (TD3, BOX),
    "ddpg": (TD3.replace(ddpg=True, noise_correlation=0.5), BOX),
}


@pytest.mark.parametrize("name", OFF_POLICY)
def test_credit_flows_through_the_target_networks(name):
    learn(*OFF_POLICY[name], steps=3000)


def test_n_step_q_learns_without_a_memory_and_logs_its_signals():
    epsilon = coach.Linear(start=1, end=0.25, steps=3000)
    period = {"update_every": coach.Decisions(64), "target_every": 8}
    result = learn(coach.NStepQ(**SMALL, **period, n_step=2, epsilon=epsilon), None, steps=8000)
    assert logged(result, "epsilon")[0] > logged(result, "epsilon")[-1] == 0.25
    assert 0 < logged(result, "td_error")[-1] < 1 < logged(result, "q_value")[-1]


# With one-step advantages, only the critic can tell the policy of the late reward.
ONE_STEP = {"gae_lambda": 0, "discount": 0.95, "learning_rate": 1e-2}
NATURAL = {**TINY, **ONE_STEP, "update_every": coach.Decisions(200), "epochs": 4}
TRUE_MODEL = coach.SimulationOracle(
    model=coach.WorldModel(kind="true"), rollouts=coach.Rollouts(samples=200)
)


def test_ppo_learns_through_its_critic():
    agent = coach.ClippedPPO(**SMALL | ONE_STEP, update_every=coach.Decisions(128), epochs=4)
    learn(agent, MIXED, steps=5000)


@pytest.mark.parametrize(
    "agent",
    [
        coach.TRPO(**NATURAL, max_kl=0.05),
        coach.VineTRPO(**NATURAL, max_kl=0.1, states=50, horizon=1),
    ],
    ids=["single_path", "vine"],
)
def test_trpo_learns_through_its_critic_within_the_bound(agent):
    result = learn(agent, MIXED, steps=6000)
    assert 0 < max(logged(result, "kl")) <= agent.max_kl


@pytest.mark.parametrize("algorithm", [coach.PicCoLO, coach.Dyna], ids=["piccolo", "dyna"])
def test_natural_steps_learn_with_a_true_model_whose_steps_are_logged_apart(algorithm):
    agent = algorithm(**NATURAL, oracle=TRUE_MODEL, optimiser="natural", step_size=0.2)
    result = learn(agent, MIXED, steps=8000, count=1)
    assert (result.steps, result.episodes, result.simulated_steps) == (8000, 2000, 40 * 200)
    assert logged(result, "simulated_steps")[-1] == 8000
    assert logged(result, "prediction_error")[-1] > 0


def test_evolution_strategies_learn_from_whole_returns():
    agent = coach.EvolutionStrategies(
        hidden=(6,), pairs=10, table_size=5000, learning_rate=0.03, noise_std=0.1, eval_prob=0.2
    )
    result = learn(agent, MIXED, steps=8000, count=20)
    assert logged(result, "perturbed_return") and logged(result, "unperturbed_return")
