"""32 sensors that stand in for a point's position, so that no entry is a coordinate.

They are 24 sinusoids of the position and 8 channels of pure noise, mixed by a random rotation.
Each sensor then gets noise of its own.
"""

import numpy as np

SINUSOIDS = 24
NOISE_CHANNELS = 8
FREQUENCY = 0.25  # the standard deviation, in radians a metre. A cell is 4 metres wide
SENSOR_NOISE = 0.05

_rng = np.random.default_rng(0)
_FREQUENCIES = _rng.normal(0, FREQUENCY, (2, SINUSOIDS))
_PHASES = _rng.uniform(0, 2 * np.pi, SINUSOIDS)
_ROTATION = np.linalg.qr(_rng.normal(size=(SINUSOIDS + NOISE_CHANNELS,) * 2))[0]


def sense(positions, rng):
    """The readings at each of some positions."""
    sinusoids = np.sin(positions @ _FREQUENCIES + _PHASES)
    noise = rng.normal(size=(len(positions), NOISE_CHANNELS))
    readings = np.hstack([sinusoids, noise]) @ _ROTATION
    return (readings + rng.normal(0, SENSOR_NOISE, readings.shape)).astype(np.float32)
