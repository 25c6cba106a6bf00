"""Types each of RL Coach's benchmark commands, and counts those that start training.

    python benchmarks/rl_coach_commands.py [WORD ...]

Each runs in a terminal, with no further flag, until its progress bar shows steps, which may be
those of its heat-up. Then it gets Ctrl-C, and must end with the status of a saved run. With words,
only the commands that have one of them are run.
"""

import os
import pty
import re
import select
import signal
import subprocess
import sys
from contextlib import suppress

from harness import scratch, support

INTERRUPTED = 130  # the exit status after Ctrl-C
PATIENCE = 900  # seconds of silence
PROGRESS = re.compile(r"([\d,]+)/[\d,]+ steps")
ESCAPE_CODES = re.compile(r"\x1b\[[\d;?]*[a-zA-Z]")

GAMES = "breakout pong space_invaders"
BODIES = (
    "inverted_pendulum inverted_double_pendulum reacher hopper half_cheetah walker2d ant swimmer "
    "humanoid"
)


def each(preset, levels, flags=""):
    return [f"-p {preset} -lvl {level} {flags}".strip() for level in levels.split()]


# From the READMEs in the folder `benchmarks` of github.com/IntelLabs/coach.
COMMANDS = [
    *(f"-p Mujoco_A3C -lvl inverted_pendulum -n {workers}" for workers in (1, 2, 4, 8, 16)),
    *each("Mujoco_A3C", "hopper walker2d half_cheetah ant", "-n 16"),
    *each("Atari_A3C", "space_invaders", "-n 16"),
    *each("Atari_ACER", GAMES, "-n 16"),
    *each("Atari_Bootstrapped_DQN", GAMES),
    *each("Mujoco_ClippedPPO", BODIES),
    *each("Mujoco_DDPG", BODIES),
    *each("Fetch_DDPG_HER_baselines", "reach"),
    *each("Fetch_DDPG_HER_baselines", "push slide", "-n 8"),
    *each("Fetch_DDPG_HER", "pick_and_place", "-n 8"),
    *(f"-p Doom_{task}_DFP -n 8" for task in ("Basic", "Health", "Health_Supreme")),
    *each("Atari_DQN", GAMES),
    *each("Atari_Dueling_DDQN", GAMES),
    *each("Atari_Dueling_DDQN_with_PER_OpenAI", GAMES),
    *each("Atari_QR_DQN", "breakout pong"),
    *each("Mujoco_SAC", "inverted_pendulum hopper half_cheetah walker2d humanoid"),
    *each("Mujoco_TD3", "ant hopper half_cheetah reacher walker2d"),
]


def read_until_progress(terminal):
    """What the command shows, until that has a count of steps or the command ends."""
    shown = ""
    with suppress(OSError):  # the command has closed the terminal
        while not PROGRESS.search(shown) and select.select([terminal], [], [], PATIENCE)[0]:
            if not (chunk := os.read(terminal, 4096)):
                break
            shown += ESCAPE_CODES.sub("", chunk.decode(errors="replace"))
    return shown


def start(command):
    """Returns whether the command took steps and stopped in order, and the line that shows why."""
    terminal, screen = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "COLUMNS": "200"}
    with scratch():
        words = [support.COACH, *command.split()]
        process = subprocess.Popen(words, stdout=screen, stderr=screen, env=environment)
        os.close(screen)
        shown = read_until_progress(terminal)
        process.send_signal(signal.SIGINT)
        while read_until_progress(terminal):  # a full terminal would block it
            pass
        process.wait()
    os.close(terminal)
    if progress := PROGRESS.search(shown):
        status = process.returncode
        return status == INTERRUPTED, f"{progress[0]}, exit status {status}"
    return False, shown.strip().rpartition("\n")[2]


def main():
    wanted = sys.argv[1:]
    commands = [text for text in COMMANDS if not wanted or any(word in text for word in wanted)]
    started = 0
    for command in commands:
        took_steps, evidence = start(command)
        started += took_steps
        print(f"{'yes' if took_steps else 'NO '}  coach {command}: {evidence}", flush=True)
    print(f"{started} of {len(commands)} start training.")


if __name__ == "__main__":
    main()
