"""An episode waits outside the replay until it ends, breaks off or has lasted too long."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rl_coach_lite.core.transitions import End, Transitions
from rl_coach_lite.memories import unfinished
from rl_coach_lite.memories.unfinished import UnfinishedEpisodes

HOLD = 4
STEP = st.tuples(st.integers(0, 1), st.sampled_from(["goes on"] * 4 + ["ends", "after a gap"]))


def transition(stream, position, ends):
    none = np.zeros((1, 0))
    ones = np.ones(1, int)
    end = np.uint8([End.TERMINATED if ends else 0])
    here = np.array([[position]])
    return Transitions(stream * ones, here, none, none, none, here + 1, ones, ones, ones, end, end)


@given(st.lists(st.lists(STEP, min_size=1, max_size=3), max_size=20), st.booleans())
def test_each_episode_is_released_whole_and_at_once(blocks, is_restored):
    episodes = UnfinishedEpisodes()
    positions = [0, 1000]
    running = [[], []]
    for steps in blocks:
        rows = []
        due = []
        for stream, event in sorted(steps, key=lambda step: step[0]):
            if event == "after a gap":
                positions[stream] += 1
                due.append(running[stream])
                running[stream] = []
            rows.append(transition(stream, positions[stream], event == "ends"))
            running[stream].append(positions[stream])
            positions[stream] += 1
            if event == "ends":
                due.append(running[stream])
                running[stream] = []
        due += [episode for episode in running if len(episode) >= HOLD]
        running = [episode if len(episode) < HOLD else [] for episode in running]

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(unfinished, "LONGEST_HOLD", HOLD)
            released, ahead = episodes.add(Transitions.join(rows))
        found = list(zip(released.observation[:, 0], ahead, strict=True))
        assert found == sorted((at, episode[-1] - at) for episode in due for at in episode)
        if is_restored:
            episodes = UnfinishedEpisodes(episodes.held())
