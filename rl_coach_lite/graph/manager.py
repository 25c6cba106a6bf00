"""The loop of rounds: plan jobs, run them, observe, update."""

import itertools
import time
from collections.abc import Sequence
from dataclasses import asdict
from typing import cast

from rl_coach_lite.agents.common.rollout_requests import asks
from rl_coach_lite.checkpoints.savers import SaverCollection, Value
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.jobs import EVALUATION, Evaluation, Job, Phase, Result, Weights
from rl_coach_lite.core.overlap import meanwhile
from rl_coach_lite.core.protocols import Runner, State
from rl_coach_lite.core.schedules import Episodes, Steps
from rl_coach_lite.core.seeding import derive
from rl_coach_lite.graph.agent_trainer import AgentTrainer
from rl_coach_lite.graph.composite_trainer import trainer_for
from rl_coach_lite.graph.events import Counters, Finished, Listener
from rl_coach_lite.graph.level_trainer import LevelTrainer
from rl_coach_lite.graph.profile import Profile
from rl_coach_lite.graph.schedule import RunSchedule
from rl_coach_lite.levels.controllers import Controller

DEFAULT_HEATUP = 1000
IDLE_ROUND = 1000  # steps, where no level learns


def evaluate(
    runner: Runner, weights: list[Weights], steps: int, episodes: int, seed: int, phase: Phase
) -> Evaluation:
    job = Job(EVALUATION, steps, phase, episodes, derive(seed, "evaluation"), steps, weights)
    return Evaluation.of(runner.run([job], [])[0].episodes)


class GraphManager:
    """Trains the levels on what a runner collects. Also the saver of the run's own state.

    Call `sync` once the levels have the weights that they start from.
    """

    def __init__(
        self,
        controllers: Sequence[Controller],
        timetable: RunSchedule,
        runner: Runner,
        evaluator: Runner,
        environments: int,
        apply_stop_condition: bool = False,
    ) -> None:
        self.timetable, self.runner, self._evaluator = timetable, runner, evaluator
        self.seed = timetable.seed or 0
        self.levels = [
            trainer_for(controller, derive(self.seed, "level", index))
            for index, controller in enumerate(controllers)
        ]
        self.listeners: list[Listener] = []
        self.counters = Counters()
        self.best, self.profile = Best(), Profile()
        self._target = timetable.mark if apply_stop_condition else None
        agents = [agent for controller in controllers for agent in controller.learners()]
        self._asker = cast(AgentTrainer, self.levels[0]) if any(map(asks, agents)) else None
        if self._asker and timetable.lag:
            raise InputError(
                f"The jobs of {type(agents[0]).__name__} follow from the last round's results, so "
                "lag must be 0."
            )
        self._heatup = timetable.heatup or Steps(DEFAULT_HEATUP * any(a.off_policy for a in agents))
        period = agents[-1].update_every.count if agents else IDLE_ROUND
        round_steps = timetable.round_steps or period
        self._job_amount, self._environments = -(-round_steps // environments), environments
        self._rounds: list[tuple[bool, list[Job]]] = []  # planned; and whether to learn from each

    @property
    def weights(self) -> list[Weights]:
        return [level.weights for level in self.levels]

    @property
    def mid_update(self) -> bool:
        """Reports and the end of the run wait until it is over."""
        return self._asker is not None and self._asker.inquirer.mid_update

    def improve(self) -> None:
        """Trains until `should_stop`. If `Interrupted`, it leaves a state between two rounds."""
        self._started = time.monotonic() - self.counters.seconds
        self.profile.timed("other", self._rounds_until_done)

    def _rounds_until_done(self) -> None:
        timed = self.profile.timed
        self._report_if_due()  # a stop may have cut the last evaluation short
        while not self.should_stop():
            while len(self._rounds) <= self.timetable.lag:
                self._rounds.append(self._plan())
            (learn, jobs), *later = self._rounds
            upcoming = [job for _, planned in later for job in planned]
            results = timed("collecting", self.runner.run, jobs, upcoming)
            self.profile.note(results, self.runner.processes)
            self._rounds = later
            self._tick()
            for job, result in zip(jobs, results, strict=True):
                self.emulate_step_on_trainer(job, result, learn)
            with meanwhile(self._collect_early if later and not self.should_stop() else None):
                timed("learning", self._learn, results)
            self._tick()
            self._report_if_due()
            for listener in () if self.mid_update else self.listeners:
                listener.on_round(self.counters)

    def _learn(self, results: list[Result]) -> None:
        if self._asker:
            self._asker.hear([self._as_played(r) for r in results], self.counters.steps)
        for level in self.levels:
            level.train(self.counters.steps)
        self.sync()

    def _collect_early(self) -> None:
        self.profile.timed("collecting", self.runner.run_early, self._rounds[0][1])

    def should_stop(self) -> bool:
        solved = self._target is not None and self.counters.target_met
        return (solved or self.counters.steps >= self.timetable.steps) and not self.mid_update

    def emulate_step_on_trainer(self, job: Job, result: Result, learn: bool) -> None:
        counters, timed = self.counters, self.profile.timed
        blocks = result.transitions
        for level, block, below in zip(self.levels, blocks, [*blocks[1:], None], strict=True):
            if below:
                timed("learning", level.observe_below, below)
            timed("learning", level.emulate_step_on_trainer, block, result.steps, learn)
        finished = [
            Finished(counters.steps + episode.step, number, job.slot, episode)
            for number, episode in zip(itertools.count(counters.episodes + 1), result.episodes)
        ]
        counters.steps += result.steps
        counters.planned_steps += 0 if job.question is None else result.steps
        counters.simulated_steps += result.simulated_steps
        counters.episodes += len(finished)
        for listener in self.listeners if finished else ():
            listener.on_episodes(counters, finished)

    def sync(self) -> None:
        """Makes the levels' newest weights those that the next planned jobs act with."""
        for level in self.levels:
            level.sync()
        for upper, lower in itertools.pairwise(self.levels):
            if any(transform.reads_span for transform in upper.controller.level.transforms):
                lower.controller.load(lower.weights, self.counters.steps)

    def evaluate(self, episodes: int, seed: int) -> Evaluation:
        job = self.weights, self.counters.steps, episodes, seed, Phase.TEST
        return self.profile.timed("evaluation", evaluate, self._evaluator, *job)

    def collect_savers(self) -> SaverCollection:
        savers = SaverCollection(run=self, best=self.best.policy)
        savers["best/networks"] = self.best.networks
        for index, level in enumerate(self.levels):
            for name, saver in level.collect_savers().items():
                savers[f"level/{index}/{name}"] = saver
        for slot in range(self.timetable.slots):
            savers[f"slot/{slot}"] = _SlotSaver(self.runner, slot)
        return savers

    def state(self) -> State:
        rounds = [
            # The jobs of a round share their weights.
            [learn, jobs[0].weights, [job._replace(weights=[]).to_data() for job in jobs]]
            for learn, jobs in self._rounds
        ]
        return {"counters": asdict(self.counters), "rounds": rounds}

    def restore(self, state: State) -> None:
        self.counters = Counters(**state["counters"])
        self._rounds = [
            (learn, [Job.from_data({**job, "weights": weights}) for job in jobs])
            for learn, weights, jobs in state["rounds"]
        ]

    def _plan(self) -> tuple[bool, list[Job]]:
        counters, weights = self.counters, self.weights
        number, steps = counters.planned_rounds, counters.planned_steps
        so_far = counters.episodes if isinstance(self._heatup, Episodes) else steps
        learn = so_far >= self._heatup.count
        phase = Phase.HEATUP if counters.random_heatup and not learn else Phase.TRAIN
        seeds = [derive(self.seed, "job", slot, number) for slot in range(self.timetable.slots)]
        counters.planned_rounds += 1
        questions = self._asker.inquirer.ask(len(seeds)) if self._asker and learn else None
        if questions is not None:
            return learn, [
                Job(slot, number, phase, 0, seeds[slot], steps, weights, question)
                for slot, question in enumerate(questions)
            ]
        counters.planned_steps += len(seeds) * self._job_amount * self._environments
        return learn, [
            Job(slot, number, phase, self._job_amount, seed, steps, weights)
            for slot, seed in enumerate(seeds)
        ]

    def _as_played(self, result: Result) -> Result:
        """With the actions that the environment got, which a model must learn from."""
        *upper, block = result.transitions
        if block is None:
            return result
        played = self.levels[-1].controller.handed_down(
            block.observation, block.directive, block.action
        )
        return result._replace(transitions=[*upper, block._replace(action=played)])

    def _tick(self) -> None:
        self.counters.seconds = time.monotonic() - self._started

    def _report_if_due(self) -> None:
        counters, timetable = self.counters, self.timetable
        now, before = counters.steps, counters.evaluated_steps
        if isinstance(timetable.evaluate_every, Episodes):
            now, before = counters.episodes, counters.evaluated_episodes
        every = timetable.evaluate_every.count
        if now // every == before // every or self.mid_update:
            return
        # Evaluations can be interrupted, so nothing changes until they are done.
        evaluation = None
        if episodes := min(timetable.periodic_episodes, timetable.eval_episodes):
            evaluation = self.evaluate(episodes, derive(self.seed, "periodic", counters.steps))
            if self._target and self._target.met_by(evaluation):
                seed = derive(self.seed, "confirm", counters.steps)
                counters.target_met = self._target.met_by(
                    self.evaluate(self._target.episodes, seed)
                )
            self.best.offer(evaluation, counters.steps, self.levels)
        counters.evaluated_steps, counters.evaluated_episodes = counters.steps, counters.episodes
        self._tick()
        health = [row for level in self.levels for row in level.report()]
        for listener in self.listeners:
            listener.on_health(counters, health)
            if evaluation:
                listener.on_evaluation(counters, evaluation)


class Best:
    """The best periodic evaluation's weights: by success, then by return, then the newest."""

    def __init__(self) -> None:
        self.policy, self.networks = Value(), Value()

    def offer(self, evaluation: Evaluation, steps: int, levels: list[LevelTrainer]) -> None:
        score = [evaluation.success_rate or 0.0, evaluation.mean_return]
        if self.policy.value and score < self.policy.value["score"]:
            return
        self.policy.value = {
            "score": score,
            "steps": steps,
            "updates": [level.updates for level in levels],
            "weights": [level.weights for level in levels],
        }
        self.networks.value = {"levels": [level.networks.state() for level in levels]}


class _SlotSaver:
    def __init__(self, runner: Runner, slot: int) -> None:
        self._runner, self._slot = runner, slot

    def state(self) -> State:
        return {"state": self._runner.capture(self._slot)}

    def restore(self, state: State) -> None:
        self._runner.resume(self._slot, state["state"])
