"""Our side of `peers/train.py`: an ordinary run, with its logs and checkpoints, and a clock."""

import argparse
import json
import tempfile
import time

import rl_coach_lite as coach
from rl_coach_lite.api.evaluate import evaluate
from rl_coach_lite.extending import tf


class Clock(coach.Listener):
    """Notes the steps and the time when the warm-up ends, and after the last round."""

    warm = None
    last = None

    def on_round(self, counters):
        self.last = counters.steps, time.time()
        if self.warm is None and counters.steps >= args.warm:
            self.warm = self.last


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("preset")
for flag, default in {"steps": None, "warm": 0, "seed": 0, "episodes": 0}.items():
    parser.add_argument(f"--{flag}", type=int, default=default)
parser.add_argument("--target", type=float)
parser.add_argument("--env")
args = parser.parse_args()
clock = Clock()
overrides = {"eval_episodes": 0}
if args.target is not None:
    overrides |= {"eval_episodes": 10, "mark": coach.Mark(mean_return=args.target)}
with tempfile.TemporaryDirectory() as folder:
    result = coach.train(
        args.preset,
        steps=args.steps,
        seed=args.seed,
        env=args.env,
        overrides=overrides,
        apply_stop_condition=args.target is not None,
        experiment_path=folder,
        listeners=[clock],
    )
    report = {"warm": clock.warm, "last": clock.last, "done": time.time()}
    report["threads"] = tf.config.threading.get_intra_op_parallelism_threads()
    score = evaluate(result.run, episodes=args.episodes)._asdict() if args.episodes else None
print(json.dumps(report | {"evaluation": score}))
