"""Steps a second beside Stable-Baselines3 and SBX, which it installs in build/peers (or $PEERS).

python benchmarks/speed.py [NAME ...] [--repeats 3] [--trials 3]
"""

import argparse
import sys
from statistics import median
from typing import NamedTuple

from racing import install_peers, race, row, spread

OURS = "rl_coach_lite"


class Work(NamedTuple):
    """How long a workload runs, and beside whom."""

    warm: int  # steps before the clock starts, which cover heat-up and the first updates
    ours: int  # steps that we are timed over, which take a few seconds
    theirs: int
    peers: tuple[str, ...] = ("SB3", "SBX")


WORK = {
    "dqn_cartpole": Work(1280, 20_480, 7680),
    "ppo_cartpole": Work(256, 102_400, 20_480),
    "ppo_hopper": Work(2048, 24_576, 6144),
    "sac_pendulum": Work(288, 1600, 800),
    "dqn_pong": Work(288, 1280, 1024, ("SB3",)),
    "ppo_pong": Work(1024, 2048, 2048, ("SB3",)),
    "Pong_DQN": Work(6400, 5120, 2560, ("SB3",)),
    "CartPole_BatchedPPO": Work(12_288, 487_712, 487_712, ("SB3",)),
}


def measure(name, repeats, trials):
    """Each library's runs of one workload: ours by default, a peer's on its best thread count.

    The libraries take turns, so that a slow spell of the machine falls on all alike.
    """
    work = WORK[name]

    def run(library, steps, *flags):
        result = race(library, name, work.warm + steps, "--warm", work.warm, *flags)
        print(name, library, *flags, f"{result['rate']:,.0f}/s", file=sys.stderr, flush=True)
        return result

    def best(peer):
        return max(tried[peer].values(), key=lambda runs: median(each["rate"] for each in runs))

    run(OURS, work.ours // 4)  # the first use of a preset fills the cache of compiled programs
    ours = []
    tried = {peer: {1: [], 2: []} for peer in work.peers}
    for seed in range(repeats):
        ours.append(run(OURS, work.ours, "--seed", seed))
        for peer in work.peers:
            if seed == trials:
                tried[peer] = {best(peer)[0]["threads"]: best(peer)}
            for threads, runs in tried[peer].items():
                runs.append(run(peer, work.theirs, "--seed", seed, "--threads", threads))
    return {OURS: ours} | {peer: best(peer) for peer in work.peers}


def main():
    """Installs the peers, and prints the table."""
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(WORK))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--trials", type=int, default=3, help="repeats that try 1 and 2 threads")
    args = parser.parse_args()
    install_peers()
    rates = "steps a second", "ours over it"
    row("work", "library", "threads", *rates, "start-up, s", "peak MB", "private MB")
    row("---", "---", *["--:"] * 6)
    for name in args.names or WORK:
        runs = measure(name, args.repeats, args.trials)
        ours = median(run["rate"] for run in runs[OURS])
        for library, results in runs.items():
            rates = [run["rate"] for run in results]
            ratio = f"{ours / median(rates):.2f}" if library != OURS else ""
            start, peak, private = (
                median(run[key] for run in results) for key in ("start-up", "megabytes", "private")
            )
            costs = f"{start:.1f}", f"{peak:,.0f}", f"{private:,.0f}"
            row(f"`{name}`", library, results[0]["threads"], spread(rates), ratio, *costs)


if __name__ == "__main__":
    main()
