"""The order of a level's filters."""

import pytest

import rl_coach_lite as coach


def test_normalising_after_a_filter_that_adds_inputs_is_refused():
    filters = (coach.FourierFeatures(), coach.NormalizeObservation())
    preset = coach.Preset(env="CartPole-v1", agent=coach.DQN(), filters=filters, steps=10)
    with pytest.raises(coach.InputError, match="put it before any filter"):
        coach.train(preset)
