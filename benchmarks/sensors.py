"""A simulated machine with drifting sensors, for the benchmarks of alarms and of the C export."""

import numpy as np

NOISE = 0.05  # the standard deviation of each sensor's noise at the start


def wander(rng, n_samples: int, n_channels: int, period: float) -> np.ndarray:
    """Smooth curves from 0, with values up to about 1 and periods of about `period` samples."""
    time = np.arange(n_samples)[:, None]
    total = np.zeros((n_samples, n_channels))
    for _ in range(3):
        pace = 2 * np.pi / period * rng.uniform(0.5, 2, n_channels)
        phase = rng.uniform(0, 2 * np.pi, n_channels)
        total += np.sin(pace * time + phase) - np.sin(phase)
    return total / 3


def sensors(n_samples: int, seed: int, n_channels: int = 6, drift: float = 1.0):
    """The readings, and the standard deviation of the noise in each.

    Each sensor sees its own mixture of a cycle of 40 samples, two of its harmonics and an unrelated
    vibration, through a mild nonlinearity. With `drift=1` each level wanders by about the signal's
    amplitude, each gain and each noise level by 20%, and the cycle's frequency by 5%.
    """
    rng = np.random.default_rng(seed)
    cycle = np.cumsum(2 * np.pi / 40 * (1 + 0.05 * drift * wander(rng, n_samples, 1, 400_000)))
    angles = np.column_stack([cycle, 2 * cycle, 3 * cycle, np.arange(n_samples) * 0.83])
    signal = np.zeros((n_samples, n_channels))
    for angle, size in zip(angles.T, [1, 0.4, 0.2, 0.15], strict=True):
        phase = rng.uniform(0, 2 * np.pi, n_channels)
        signal += size * rng.uniform(0.5, 1, n_channels) * np.sin(angle[:, None] + phase)
    signal += 0.2 * signal**2
    level, gain, noise = (drift * wander(rng, n_samples, n_channels, 300_000) for _ in range(3))
    deviations = NOISE * np.exp(0.2 * noise)
    readings = 10 + level + np.exp(0.2 * gain) * signal + rng.normal(0, deviations)
    return readings, deviations
