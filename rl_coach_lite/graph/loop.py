"""The training loop. Each round plans jobs, runs them, observes their transitions and learns.

A run with logged data begins with rounds that only learn.
"""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from typing import NamedTuple

from rl_coach_lite.agents.common.config import Agent
from rl_coach_lite.checkpoints.savers import SaverCollection
from rl_coach_lite.core.dataset import DataRound
from rl_coach_lite.core.interrupts import StopRequest
from rl_coach_lite.core.jobs import Evaluation, Job, Phase, Result, Weights
from rl_coach_lite.core.overlap import overlap
from rl_coach_lite.core.protocols import Runner, State
from rl_coach_lite.core.schedules import Episodes, Steps, exploration_steps
from rl_coach_lite.core.seeding import derive
from rl_coach_lite.graph.advisor import Advisor
from rl_coach_lite.graph.best import BestWeights
from rl_coach_lite.graph.composite_trainer import trainer_for
from rl_coach_lite.graph.evaluation import evaluate, report_is_due
from rl_coach_lite.graph.events import Counters, Finished, Health, Listener
from rl_coach_lite.graph.pool import OpponentPool
from rl_coach_lite.graph.profile import Profile
from rl_coach_lite.graph.schedule import RunSchedule
from rl_coach_lite.levels.controllers import Controller

DEFAULT_HEATUP = 1000  # steps, if an agent is off-policy
LEARNING_PATIENCE = 6.0  # seconds that a stop waits for the learning of a round
IDLE_ROUND = 1000  # steps of a round in which no level learns
DATA_ROUND = 100  # updates of a round that learns from logged data


class Round(NamedTuple):
    """A round that has been planned, and has not been observed yet."""

    learn: bool  # False during the heat-up
    jobs: list[Job]  # one per slot, all with the same weights


def heatup_of(schedule: RunSchedule, agents: Sequence[Agent]) -> Steps | Episodes:
    """How long a run with these learning agents collects before it learns."""
    if schedule.update_budget:
        return Steps(0)
    if schedule.heatup is not None:
        return schedule.heatup
    off_policy = any(agent.off_policy for agent in agents)
    return Steps(DEFAULT_HEATUP if off_policy else 0)


def round_steps_of(schedule: RunSchedule, agents: Sequence[Agent]) -> int:
    """The steps of each slot in a round, in a run with these learning agents, top first."""
    steps = schedule.round_steps
    if steps is None:
        steps = agents[-1].update_every.count if agents else IDLE_ROUND
    return math.ceil(steps / schedule.slots) if schedule.split_round else steps


class TrainingLoop:
    """Trains the levels on what a runner collects. It is also the saver of the run's counters.

    Call `sync` once the levels have the weights that they start from. A run without an environment
    has no runners. In a game, the levels of all policies follow each other, and with self-play
    there is a `pool` of their past versions.
    """

    def __init__(
        self,
        controllers: Sequence[Controller],
        schedule: RunSchedule,
        runner: Runner | None,
        evaluator: Runner | None,
        environments: int,
        apply_stop_condition: bool = False,
        pool: OpponentPool | None = None,
    ) -> None:
        self.schedule = schedule
        self.runner = runner
        self.seed = 0 if schedule.seed is None else schedule.seed
        self.levels = [
            trainer_for(controller, derive(self.seed, "level", index))
            for index, controller in enumerate(controllers)
        ]
        for level in self.levels:
            level.check_lag(schedule.lag)
        self.listeners: list[Listener] = []
        self.stop = StopRequest()
        self.before_round: Callable[[], None] = lambda: None
        self.mid_round = False  # the levels have taken in part of a round, so saving is unsound
        self.counters = Counters()
        self.best = BestWeights()
        self.profile = Profile()
        self._advisor = Advisor(controllers, schedule.steps)
        self._evaluator = evaluator
        self._pool = pool
        # The index of each level that acts on the next one.
        self._uppers = [i for i, level in enumerate(controllers) if level.binding.context.below]
        self._target = schedule.mark if apply_stop_condition else None
        self._environments = environments
        self._rounds: list[Round] = []
        self._stopped_by_listener = False
        self._listener_error: BaseException | None = None
        self._clock_start = 0.0

        agents = [agent for controller in controllers for agent in controller.learners()]
        self._heatup = heatup_of(schedule, agents)
        round_steps = round_steps_of(schedule, agents)
        self._steps_per_environment = math.ceil(round_steps / environments)

    @property
    def weights(self) -> list[Weights]:
        """What each level acts with, top first."""
        return [level.weights for level in self.levels]

    @property
    def mid_update(self) -> bool:
        """Whether a learner is in an update that spans rounds. Reports and pauses wait for it."""
        return self.levels[0].mid_update

    @property
    def heating_up(self) -> bool:
        """Whether the next round only collects."""
        if self._rounds:
            return not self._rounds[0].learn
        return not self._heatup_is_planned()

    @property
    def learning_from_data(self) -> bool:
        """Whether the next round only learns, from the logged data."""
        return self.counters.updates < self.schedule.update_budget and not self.mid_update

    @property
    def budget_is_spent(self) -> bool:
        """Whether the run has had all its updates from data, and all its steps."""
        return self.counters.steps >= self.schedule.steps and not self.learning_from_data

    @property
    def can_evaluate(self) -> bool:
        """Whether the run has an environment."""
        return self._evaluator is not None

    def should_stop(self) -> bool:
        """Whether the budget is spent, the target is met, or a listener has ended the run."""
        if self.mid_update:
            return False
        solved = self._target is not None and self.counters.target_met
        return solved or self._stopped_by_listener or self.budget_is_spent

    def run_while(self, condition: Callable[[], bool]) -> None:
        """Does whole rounds while `condition` holds, and at most until `should_stop`.

        If it raises, it leaves a state between two rounds, unless `mid_round` is true.
        """
        self._clock_start = time.monotonic() - self.counters.seconds
        self.profile.timed("other", self._run_while, condition)

    def _run_while(self, condition: Callable[[], bool]) -> None:
        self._report_if_due()  # a stop may have cut the last evaluation short
        self._raise_listener_error()
        while not self.should_stop() and (self.mid_update or condition()):
            self.before_round()
            if self.learning_from_data:
                self._run_data_round()
            else:
                self._run_round()
            self._raise_listener_error()
            if self.mid_update:
                continue
            self._report_if_due()
            self._raise_listener_error()
            for listener in self.listeners:
                listener.on_round(self.counters)
            self._stopped_by_listener = any(listener.should_stop() for listener in self.listeners)

    def _run_data_round(self) -> None:
        done = self.counters.updates
        budget = self.schedule.update_budget
        data_round = DataRound(done, min(DATA_ROUND - done % DATA_ROUND, budget - done), budget)
        self.mid_round = True
        with self.stop.interruptible(LEARNING_PATIENCE, may_begin=True):
            for level in self.levels:
                self.profile.timed("learning", level.learn_from_data, data_round)
            self.profile.timed("learning", self.sync)
        self.counters.updates += data_round.updates
        self.mid_round = False
        self._read_clock()

    def _run_round(self) -> None:
        assert self.runner
        while len(self._rounds) <= self.schedule.lag:
            self._rounds.append(self._plan_round())
        current, *later = self._rounds
        upcoming = [job for planned in later for job in planned.jobs]
        results = self.profile.timed("collecting", self.runner.run, current.jobs, upcoming)
        self.profile.note(results, self.runner.processes)
        self._read_clock()

        self.mid_round = True
        self._rounds = later
        with self.stop.interruptible(LEARNING_PATIENCE, may_begin=True):
            for job, result in zip(current.jobs, results, strict=True):
                self.emulate_step_on_trainer(job, result, current.learn)
            self.profile.timed("learning", self._learn, results)
        self.mid_round = False
        self._read_clock()

    def _tell(self, method: Callable[..., None], *arguments: object) -> None:
        """Calls a listener. Its error waits until the run's state is one that can be saved."""
        try:
            method(*arguments)
        except (Exception, SystemExit) as error:
            if self._listener_error is None:
                self._listener_error = error

    def _raise_listener_error(self) -> None:
        error = self._listener_error
        if error is not None:
            self._listener_error = None
            raise error

    def _collect_early(self) -> None:
        assert self.runner
        self.profile.timed("collecting", self.runner.run_early, self._rounds[0].jobs)

    def _learn(self, results: list[Result]) -> None:
        self.levels[0].receive_results(results, self.counters.steps)
        work: list[Callable[[], None]] = [
            partial(level.train, self.counters.steps) for level in self.levels
        ]
        if self._rounds and not self.should_stop():
            work.append(self._collect_early)
        overlap(work)
        self.sync()
        if self._pool:
            self._pool.offer(self.weights, self.counters.steps)

    def emulate_step_on_trainer(self, job: Job, result: Result, learn: bool) -> None:
        """Gives each level its transitions of one job, wherever that ran, and counts the job."""
        counters = self.counters
        timed = self.profile.timed
        blocks = result.transitions
        for index, level in enumerate(self.levels):
            if index in self._uppers and (below := blocks[index + 1]):
                timed("learning", level.observe_below, below)
            timed("learning", level.emulate_step_on_trainer, blocks[index], result.steps, learn)
        for index in self._uppers:
            if above := blocks[index]:
                self.levels[index + 1].observe_above(above)
        if self._pool:
            self._pool.rate(result)
        if learn:
            self._advisor.observe(result, counters.steps + result.steps)
        if job.slot == 0 and result.wrapper_statistics:
            self.levels[0].wrapper_statistics = result.wrapper_statistics
        finished = [
            Finished(counters.steps + episode.step, number, job.slot, episode)
            for number, episode in enumerate(result.episodes, start=counters.episodes + 1)
        ]
        counters.steps += result.steps
        counters.simulated_steps += result.simulated_steps
        counters.episodes += len(finished)
        if job.question is not None:  # its length was unknown when it was planned
            counters.planned_steps += result.steps
        if finished:
            for listener in self.listeners:
                self._tell(listener.on_episodes, counters, finished)

    def sync(self) -> None:
        """Makes the levels' newest weights those that the next planned jobs act with."""
        for level in self.levels:
            level.sync()
        for index in self._uppers:
            upper, lower = self.levels[index : index + 2]
            # Transforms may use the lower level's policy, or what its rule has learned.
            transforms = upper.controller.level.transforms
            if lower.controller.rule.weights or any(each.reads_span for each in transforms):
                lower.controller.load(lower.weights, self.counters.steps)

    def evaluate(self, episodes: int, seed: int) -> Evaluation:
        """Plays fresh episodes with the present greedy policy. Training is not affected."""
        assert self._evaluator
        evaluation = self.profile.timed(
            "evaluation",
            evaluate,
            self._evaluator,
            self.weights,
            self.counters.steps,
            episodes,
            seed,
            Phase.TEST,
        )
        if self._pool:
            evaluation.rating = self._pool.rating
        return evaluation

    def health(self) -> list[Health]:
        """How the levels have done since the last periodic report, top first."""
        return [row for level in self.levels for row in level.health()]

    def collect_savers(self) -> SaverCollection:
        """The savers of the loop, its levels and its slots, by their paths in a checkpoint."""
        savers = SaverCollection(run=self, best=self.best.policy)
        savers["best/networks"] = self.best.networks
        if self._pool:
            savers["pool"] = self._pool
        for index, level in enumerate(self.levels):
            for name, saver in level.collect_savers().items():
                savers[f"level/{index}/{name}"] = saver
        if self.runner:
            for slot in range(self.schedule.slots):
                savers[f"slot/{slot}"] = _SlotSaver(self.runner, slot)
        return savers

    def state(self) -> State:
        """The counters, the rounds that `lag` has planned ahead, and what the advisor has seen."""
        rounds = []
        for learn, jobs in self._rounds:
            without_weights = [job._replace(weights=[]).to_data() for job in jobs]
            rounds.append([learn, jobs[0].weights, without_weights])
        return {
            "counters": asdict(self.counters),
            "rounds": rounds,
            "advisor": self._advisor.state(),
        }

    def restore(self, state: State) -> None:
        """Goes on from what `state` gave."""
        self.counters = Counters(**state["counters"])
        self._rounds = [
            Round(learn, [Job.from_data({**job, "weights": weights}) for job in jobs])
            for learn, weights, jobs in state["rounds"]
        ]
        if "advisor" in state:
            self._advisor.restore(state["advisor"])

    def _heatup_is_planned(self) -> bool:
        if isinstance(self._heatup, Episodes):
            return self.counters.episodes >= self._heatup.count
        return self.counters.planned_steps >= self._heatup.count

    def _plan_round(self) -> Round:
        counters = self.counters
        slots = self.schedule.slots
        learn = self._heatup_is_planned()
        phase = Phase.HEATUP if counters.random_heatup and not learn else Phase.TRAIN
        weights = self.weights
        if self._pool:
            weights += self._pool.weights
        jobs = [
            Job(
                slot=slot,
                number=counters.planned_rounds,
                phase=phase,
                amount=self._steps_per_environment,
                seed=derive(self.seed, "job", slot, counters.planned_rounds),
                steps=exploration_steps(counters.planned_steps, counters.updates),
                weights=weights,
            )
            for slot in range(slots)
        ]
        counters.planned_rounds += 1

        requests = self.levels[0].request_rollouts(slots) if learn else None
        if requests is None:
            counters.planned_steps += slots * self._steps_per_environment * self._environments
        else:
            jobs = [
                job._replace(amount=0, question=request)
                for job, request in zip(jobs, requests, strict=False)
            ]
        return Round(learn, jobs)

    def _read_clock(self) -> None:
        self.counters.seconds = time.monotonic() - self._clock_start

    def _report_if_due(self) -> None:
        counters = self.counters
        period = self.schedule.evaluate_every
        if self.mid_update or not report_is_due(counters, period, self.learning_from_data):
            return
        # An evaluation can be interrupted, so nothing changes until it is done.
        evaluation = self._evaluate_periodically()
        counters.evaluated_steps = counters.steps
        counters.evaluated_episodes = counters.episodes
        counters.evaluated_updates = counters.updates
        self._read_clock()
        health = self.health()
        for level in self.levels:
            level.begin_period()
        for listener in self.listeners:
            self._tell(listener.on_health, counters, health)
            if evaluation:
                self._tell(listener.on_evaluation, counters, evaluation)

    def _evaluate_periodically(self) -> Evaluation | None:
        progress = self.counters.progress
        episodes = min(self.schedule.periodic_episodes, self.schedule.eval_episodes)
        if episodes == 0 or not self.can_evaluate:
            return None
        evaluation = self.evaluate(episodes, derive(self.seed, "periodic", progress))
        if self._target and self._target.met_by(evaluation):
            seed = derive(self.seed, "confirm", progress)
            confirmation = self.evaluate(self._target.episodes, seed)
            self.counters.target_met = self._target.met_by(confirmation)
        self.best.offer(evaluation, self.counters.steps, self.levels)
        return evaluation


class _SlotSaver:
    """Saves a slot's environments and levels, wherever the runner keeps them."""

    def __init__(self, runner: Runner, slot: int) -> None:
        self._runner = runner
        self._slot = slot

    def state(self) -> State:
        return {"state": self._runner.capture(self._slot)}

    def restore(self, state: State) -> None:
        self._runner.resume(self._slot, state["state"])
