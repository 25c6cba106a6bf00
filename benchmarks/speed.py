"""Steps a second beside Stable-Baselines3 and SBX, which it installs in build/peers (or $PEERS).

python benchmarks/speed.py [NAME ...] [--repeats 3] [--trials 3]
"""

import argparse
import sys
from statistics import median

from racing import LIBRARIES, install_peers, race, row, spread

# Steps before the clock starts, which cover heat-up and compilation; then the steps that we and
# the peers are timed over, which take a few seconds each.
WORK = {
    "dqn_cartpole": (1536, 20_480, 7680),
    "ppo_cartpole": (512, 102_400, 20_480),
    "ppo_hopper": (4096, 24_576, 6144),
    "sac_pendulum": (320, 1280, 640),
    "CartPole_BatchedPPO": (12_288, 487_712, 487_712),
}
LAGGED = "ppo_cartpole"
WITHOUT_SBX = "CartPole_BatchedPPO"


def measure(name, repeats, trials):
    """Each library's runs of one workload, at the better of one and two threads.

    The libraries take turns, so that a slow spell of the machine falls on all alike.
    """
    warm, ours, theirs = WORK[name]

    def run(library, threads, seed, *flags):
        steps = warm + (theirs if LIBRARIES[library] else ours)
        flags = "--warm", warm, "--threads", threads, "--seed", seed, *flags
        result = race(library, name, steps, *flags) | {"threads": threads}
        print(name, library, *flags, f"{result['rate']:,.0f}/s", file=sys.stderr, flush=True)
        return result

    libraries = [library for library in LIBRARIES if (library, name) != ("SBX", WITHOUT_SBX)]
    runs = {library: {1: [], 2: []} for library in libraries}
    lagged = []

    def best(library):
        return max(runs[library].values(), key=lambda results: median(r["rate"] for r in results))

    for seed in range(repeats):
        for library in libraries:
            if seed == trials:
                runs[library] = {best(library)[0]["threads"]: best(library)}
            for threads, results in runs[library].items():
                results.append(run(library, threads, seed))
        if name == LAGGED:
            lagged.append(run("rl_coach_lite", 1, seed, "--lag", 1))
    fastest = {library: best(library) for library in libraries}
    if lagged:
        fastest["rl_coach_lite, lag 1"] = lagged
    return fastest


def main():
    """Installs the peers, and prints the table."""
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(WORK))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--trials", type=int, default=3, help="repeats that try 1 and 2 threads")
    args = parser.parse_args()
    install_peers()
    row("work", "library", "threads", "steps a second", "ours over it", "start-up, s", "peak MB")
    row("---", "---", *["--:"] * 5)
    for name in args.names or WORK:
        runs = measure(name, args.repeats, args.trials)
        ours = median(run["rate"] for run in runs["rl_coach_lite"])
        for library, results in runs.items():
            rates = [run["rate"] for run in results]
            starts = [run["start-up"] for run in results]
            sizes = [run["megabytes"] for run in results]
            ratio = f"{ours / median(rates):.2f}" if library != "rl_coach_lite" else ""
            cells = spread(rates), ratio, f"{median(starts):.1f}", f"{median(sizes):,.0f}"
            row(f"`{name}`", library, results[0]["threads"], *cells)


if __name__ == "__main__":
    main()
