"""The trust region, and the vine's branches."""

import numpy as np
import pytest
from gymnasium import spaces
from snapshot_envs import GlobalNoise, Scripted, Walk
from support import QUICK, TINY
from toys import Masked, Match

import rl_coach_lite as coach
from rl_coach_lite.agents.common.natural_gradient import conjugate_gradient, single_path
from rl_coach_lite.agents.trpo.vine import vine_objective
from rl_coach_lite.collection.slot import Slot
from rl_coach_lite.core.jobs import Job, Phase
from rl_coach_lite.environments.batch import describe

MIXED = coach.Env(
    source=Match, args={"actions": spaces.Dict(arm=spaces.Box(2, 6, (2,)), grip=spaces.Discrete(3))}
)
BATCH = {**TINY, "update_every": coach.Decisions(200), "epochs": 1, "discount": 0.5}


def slot_for(env, agent):
    preset = coach.Preset(env=env, agent=agent, steps=1)
    slot = Slot(0, preset.env, preset.stack, describe(preset.env))
    return slot, slot.stack.top.controller.task


@pytest.mark.parametrize(
    "env",
    [
        coach.Env(source=Walk, count=3),
        coach.Env(source=GlobalNoise, count=3),
        coach.Env(source=Scripted, count=3),  # restored by replay
        coach.Env(source=Walk, own_process=True),
        coach.Env(source="Hopper-v5", count=3),
    ],
    ids=lambda env: env.name,
)
def test_two_branches_with_the_same_action_and_noise_are_identical(env):
    agent = coach.VineTRPO(update_every=coach.Decisions(12), states=3, horizon=6)
    (slot, task), rng = slot_for(env, agent), np.random.default_rng(0)
    weights = agent.policy_network(task).initial(rng) | agent.value_network(task).initial(rng)
    weights["policy/log_std"] = np.zeros(task.actions.width, np.float32)
    job = Job(0, 0, Phase.TRAIN, 12 // env.count, 0, 0, [weights])
    forks = slot.run(job).findings["forks"]
    actions = np.outer([0.5, -1, 0.5, 0.5], np.ones(task.actions.width)).astype(np.float32)
    branches = [{**fork, "actions": actions, "seeds": [7, 7, 7, 8]} for fork in forks]
    result = slot.run(job._replace(question={"forks": branches}))
    assert len(forks) == 3 and not result.episodes and 12 < result.steps <= 3 * 4 * 6
    for first, other_action, twin, other_noise in result.findings["values"].reshape(3, 4):
        assert first == twin and other_action != first != other_noise
    undisturbed, following = slot_for(env, agent)[0], job._replace(seed=1)
    undisturbed.run(job)
    trunks = [each.run(following).transitions[0].next_observation for each in (slot, undisturbed)]
    assert np.array_equal(*trunks)
    slot.close()
    undisturbed.close()


def test_branches_leave_the_record_of_a_trunk_alone():
    class LateScript(Walk):
        def push(self):
            self.script = (step for step in "a") if self.steps > 10 else None
            return 0

    agent = coach.VineTRPO(update_every=coach.Decisions(4), states=2, horizon=2)
    (slot, task), rng = slot_for(coach.Env(source=LateScript), agent), np.random.default_rng(0)
    weights = agent.policy_network(task).initial(rng) | agent.value_network(task).initial(rng)
    job = Job(0, 0, Phase.TRAIN, 4, 0, 0, [weights | {"policy/log_std": np.zeros(2, np.float32)}])
    for _ in range(4):
        forks = slot.run(job).findings["forks"]
        branches = [
            {**fork, "actions": np.zeros((1, 2), np.float32), "seeds": [7]} for fork in forks
        ]
        assert len(slot.run(job._replace(question={"forks": branches})).findings["values"]) == 2


def test_the_step_keeps_within_the_bound_and_the_fisher_matrix_is_the_curvature_of_the_kl():
    agent = coach.TRPO(**BATCH, damping=1e-9, max_kl=0.02)
    slot, task = slot_for(MIXED, agent)
    learner, rng = agent.learner(task, np.random.default_rng(0)), np.random.default_rng(1)
    for number in range(4):
        job = Job(0, number, Phase.TRAIN, 600, number, 0, [learner.weights])
        samples, objective = single_path(learner.make_batch(slot.run(job).transitions[0]))
        old, at, nudge = (
            learner.distribution(samples),
            learner.parameters,
            rng.normal(0, 1e-3, learner.layout.size),
        )
        ahead, behind = (learner.distribution(samples, at + sign * nudge) for sign in (1, -1))
        rise = (
            objective(ahead.log_prob(samples.action))[0]
            - objective(behind.log_prob(samples.action))[0]
        )
        assert 2 * learner.gradient(samples, objective) @ nudge == pytest.approx(rise, rel=0.01)
        curvature = nudge @ learner.fisher(samples)(nudge)
        assert curvature == pytest.approx(old.kl(ahead) + old.kl(behind), rel=0.01)
        reported = learner.improve_policy(samples, objective)["kl"]
        new = learner.distribution(samples)
        assert 0.005 < old.kl(new) <= 0.02 and reported == pytest.approx(old.kl(new))
        assert (
            objective(new.log_prob(samples.action))[0] > objective(old.log_prob(samples.action))[0]
        )


def test_conjugate_gradients_solve_and_the_vine_objective_has_worked_values():
    matrix = np.array([[4.0, 1], [1, 3]])
    assert conjugate_gradient(matrix.dot, np.array([1.0, 2]), 5) == pytest.approx([1 / 11, 7 / 11])
    values, p = np.array([[4.0, 8]]), np.log([0.25, 0.75])
    value, slopes = vine_objective(values, np.zeros((1, 2)))(p)  # all actions: 1 + 6
    assert (value, *slopes) == pytest.approx((7, -0.75, 0.75))
    assert vine_objective(values, np.log([[0.25, 0.25]]))(np.log([0.1, 0.3]))[0] == pytest.approx(7)
    assert vine_objective(values, p[None])(p)[0] == pytest.approx(6)  # sampled ones weigh the same


def first_samples(agent):
    """A new learner, and a batch of its policy's decisions."""
    slot, task = slot_for(MIXED, agent)
    learner = agent.learner(task, np.random.default_rng(0))
    block = slot.run(Job(0, 0, Phase.TRAIN, 400, 0, 0, [learner.weights])).transitions[0]
    return learner, learner.make_batch(block)


def test_the_step_is_along_the_natural_gradient():
    learner, batch = first_samples(coach.TRPO(**BATCH, cg_iterations=50))
    samples, objective = single_path(batch)
    gradient = learner.gradient(samples, objective)
    start = learner.parameters
    learner.improve_policy(samples, objective)
    step = learner.parameters - start
    learner.move_to(start)
    product = learner.fisher(samples)(step)
    assert product / np.linalg.norm(product) == pytest.approx(
        gradient / np.linalg.norm(gradient), abs=1e-3
    )


def test_the_line_search_shortens_a_step_too_long_and_drops_one_that_loses():
    learner, batch = first_samples(coach.TRPO(**BATCH, max_kl=0.5))
    # These advantages narrow the Gaussian, whose KL then grows faster than its quadratic model.
    narrowing = -np.square(batch.action[:, :2]).sum(1)
    samples, objective = single_path(batch._replace(advantage=narrowing))
    old = learner.distribution(samples)

    def misleading(log_prob):
        value, derivatives = objective(log_prob)
        return value, -derivatives

    start = learner.parameters
    learner.improve_policy(samples, misleading)
    assert (learner.parameters == start).all()
    learner.improve_policy(samples, objective)
    assert 0.1 < old.kl(learner.distribution(samples)) <= 0.5


@pytest.mark.parametrize(("common_noise", "seeds"), [(True, 1), (False, 4)])
def test_the_branches_of_a_state_share_their_noise(common_noise, seeds):
    agent = coach.VineTRPO(**BATCH, states=20, common_noise=common_noise)
    slot, task = slot_for(MIXED, agent)
    learner = agent.learner(task, np.random.default_rng(0))
    result = slot.run(Job(0, 0, Phase.TRAIN, 30, 0, 0, [learner.weights]))
    learner.observe(result.transitions[0])
    learner.receive_results([result], 0)
    learner.update(0, 1)
    (request,) = learner.request_rollouts(1)
    assert [len(set(fork["seeds"])) for fork in request["forks"]] == [seeds] * 3


def test_the_vine_learns_by_trying_all_allowed_actions():
    agent = coach.VineTRPO(**BATCH, max_kl=0.1, states=50, horizon=1)
    preset = coach.Preset(env=Masked, agent=agent, steps=6000, **QUICK)
    assert coach.train(preset, eval_episodes=5).evaluation.mean_return > 8.5
