"""Simulated populations, on which the decoder's defaults were designed.

Each function returns spikes and a target whose index is in seconds.
"""

import numpy as np
import pandas as pd
from brian2 import second
from scipy.ndimage import gaussian_filter1d

from brian_tdsrc import Spikes


def smooth_noise(rng, n_samples, n_channels, width):
    noise = gaussian_filter1d(rng.normal(size=(n_samples, n_channels)), width, axis=0, mode="wrap")
    return noise / noise.std(axis=0)


def recorded(rng, rates, target, dt):
    """Poisson spikes for `rates`, an iterable with one array for each unit."""
    trains = []
    for rate in rates:
        rows = np.repeat(np.arange(len(rate)), rng.poisson(rate * dt))
        trains.append((rows + rng.random(len(rows))) * dt)
    spikes = Spikes.read(trains, unit=second, duration=len(target) * dt * second)
    return spikes, pd.DataFrame(target, (np.arange(len(target)) + 0.5) * dt)


def track(seed, n_units=40, duration=600, dt=0.05):
    """Laps of a linear track, with pauses at its ends. Most fields are for one direction."""
    rng, laps, n = np.random.default_rng(seed), [], round(duration / dt)
    while sum(map(len, laps)) < n:
        run = (1 - np.cos(np.linspace(0, np.pi, round(rng.uniform(3, 9) / dt)))) / 2
        lap = np.append(run, np.ones(round(rng.gamma(2, 3) / dt)))
        laps.append(1 - lap if len(laps) % 2 else lap)
    x = np.concatenate(laps)[:n] + 0.02 * smooth_noise(rng, n, 1, 1 / dt)[:, 0]
    velocity = np.gradient(x, dt)
    running, gains = np.tanh(np.abs(velocity) / 0.1), smooth_noise(rng, n, n_units, 2 / dt)

    def rate(unit):
        field = np.exp(-0.5 * ((x - rng.random()) / rng.uniform(0.04, 0.12)) ** 2)
        direction = np.where(velocity * rng.choice([-1, 1]) > 0, 1, rng.random() ** 3)
        tuned = rng.lognormal(1.5, 1) * field * direction * (0.15 + 0.85 * running)
        background = 8 * (1 + running) if unit % 12 == 0 else rng.lognormal(-2.5, 1)
        return (tuned + background) * np.exp(0.5 * gains[:, unit])

    return recorded(rng, map(rate, range(n_units)), x, dt)


def arena(seed, n_units=60, duration=900, dt=0.04):
    """Place cells in an open field."""
    rng, n = np.random.default_rng(seed), round(duration / dt)
    xy = (1 + np.sin(np.cumsum(smooth_noise(rng, n, 2, 0.8 / dt), axis=0) * dt * 0.5)) / 2

    def rate(_):
        distance = ((xy - rng.random(2)) ** 2).sum(axis=1) / rng.uniform(0.07, 0.16) ** 2
        return rng.lognormal(2, 0.7) * np.exp(-distance / 2) + 0.2

    return recorded(rng, map(rate, range(n_units)), xy, dt)


def heading(seed, n_units=15, duration=400, dt=0.025):
    """Head-direction cells. The target is the cosine and the sine of the angle."""
    rng, n = np.random.default_rng(seed), round(duration / dt)
    angle = np.cumsum(smooth_noise(rng, n, 1, 0.2 / dt)) * dt * 2.5
    rates = [
        0.5 + rng.lognormal(3, 0.5) * np.exp(4 * (np.cos(angle - best) - 1))
        for best in rng.uniform(0, 2 * np.pi, n_units)
    ]
    return recorded(rng, rates, np.c_[np.cos(angle), np.sin(angle)], dt)


def motor(seed, n_units=60, duration=400, dt=0.02, mean_rate=15):
    """Cells that are tuned linearly to the hand's velocity, and lead it by 50 to 150 ms."""
    rng, n = np.random.default_rng(seed), round(duration / dt)
    velocity = smooth_noise(rng, n, 2, 0.15 / dt)

    def rate(_):
        angle, lead = rng.uniform(0, 2 * np.pi), round(rng.uniform(0.05, 0.15) / dt)
        drive = np.roll(velocity @ [np.cos(angle), np.sin(angle)], -lead)
        return mean_rate * rng.uniform(0.4, 1.6) * (1 + rng.uniform(0.1, 0.4) * drive).clip(min=0)

    return recorded(rng, map(rate, range(n_units)), velocity, dt)


def sensory(seed, n_units=4, duration=30, dt=0.001):
    """On and off cells that follow a fast stimulus by 4 to 10 ms, so decoding must look ahead."""
    rng, n = np.random.default_rng(seed), round(duration / dt)
    stimulus = smooth_noise(rng, n, 1, 0.002 / dt)[:, 0]

    def rate(unit):
        drive = np.roll(stimulus - 0.5 * np.roll(stimulus, 5), rng.integers(4, 11)) * (-1) ** unit
        return 400 / (1 + np.exp(-3 * (drive - 1)))

    return recorded(rng, map(rate, range(n_units)), stimulus, dt)
