"""FORCE learning of a sine, a product of sines and Lorenz, after Nicola and Clopath (2017)."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from brian2 import second
from scipy.signal import find_peaks

from .. import datasets, metrics
from ..arrays import FloatArray
from ..estimators.forecaster import Forecaster
from ..parallel import in_threads
from . import drawing
from .force_networks import IZHIKEVICH, LIF, Recipe
from .study import Result, Study

N_SEEDS, N_CELLS = 5, 2000
SETTLING, FREE = 5, 5  # seconds, before and after learning
MOST_ERROR, MOST_DETUNING = 0.15, 0.02


def sine(t: FloatArray) -> FloatArray:
    return np.sin(2 * np.pi * 5 * t)


def product_of_sines(t: FloatArray) -> FloatArray:
    return np.sin(2 * np.pi * 4 * t) * np.sin(2 * np.pi * 6 * t)


def lorenz(t: FloatArray) -> FloatArray:
    """Two units of its time pass in each second, and each coordinate has a spread of one."""
    series = datasets.lorenz(len(t), sample_interval=2 * t[1])
    return (series - series.mean(axis=0)) / series.std(axis=0)


@dataclass(frozen=True)
class Problem:
    recipe: Recipe
    signal: Callable[[FloatArray], FloatArray]
    learning: float  # seconds

    @property
    def a_second(self) -> int:
        return round(1 / float(self.recipe.sample))

    def data(self) -> list[FloatArray]:
        """The target up to the end of learning, and for the free run after it."""
        t = np.arange(round((SETTLING + self.learning + FREE) * self.a_second)) / self.a_second
        return np.split(self.signal(t), [-FREE * self.a_second])

    def model(self, n_cells: int, seed: int, **options: Any) -> Forecaster:
        options = {"learning": self.recipe.force(SETTLING * second), "margin": math.inf} | options
        return self.recipe.forecaster(n_cells, seed, self.data()[0], **options)

    def scores(self, free: FloatArray) -> dict[str, float]:
        """The error in the first free second and, in the last, how far the frequency is off."""
        truth, n = self.data()[1], self.a_second
        scores = {"nrmse": metrics.nrmse(truth[:n], free[:n])}
        if self.signal is lorenz:
            wings = np.sign(free[np.abs(free[:, 0]) > 0.5, 0])
            is_alike = metrics.stays_on_attractor(truth, free) and len(set(wings)) == 2
            return scores | {"on_attractor": float(is_alike)}
        return scores | {"detuning": abs(_fastest_peak(free[-n:]) / _fastest_peak(truth[-n:]) - 1)}


PROBLEMS = {
    "Sine, LIF": Problem(LIF, sine, 5),
    "Sine, Izhikevich": Problem(IZHIKEVICH, sine, 5),
    "Product of sines": Problem(
        replace(IZHIKEVICH, coupling=10, feedback=9000), product_of_sines, 10
    ),
    "Sine, Izhikevich, tenfold alpha": Problem(replace(IZHIKEVICH, alpha=5e6), sine, 5),
    "Lorenz": Problem(LIF, lorenz, 25),
}


def run(study: Study) -> Result:
    seeds = range(min(N_SEEDS, study.effort.max_seeds))
    figure, panels = drawing.figure("A;B;C;D;E", (11, 11))
    rows, verdicts = [], []
    for (name, problem), panel in zip(PROBLEMS.items(), panels.values(), strict=True):
        (target, truth), models = problem.data(), [problem.model(N_CELLS, seed) for seed in seeds]
        jobs = [(model, target, len(truth)) for model in models]
        runs = in_threads(lambda job: job[0].fit(job[1]).forecast(job[2]), jobs)
        scores = pd.DataFrame(map(problem.scores, runs))
        rows.append(scores.assign(problem=name, seed=seeds))
        verdicts.append(f"{name}: {_verdict(scores)}")
        t = np.arange(len(truth)) / problem.a_second
        typical = scores["nrmse"].argsort()[len(runs) // 2]
        panel.plot(t, truth.reshape(len(t), -1)[:, 0], **drawing.TRUTH)
        panel.plot(t, runs[typical].reshape(len(t), -1)[:, 0], **drawing.line_look("TDSRC"))
        panel.set(xlabel="Time since learning stopped (s)", ylabel="Output")
        drawing.title(panel, f"{name}, {N_CELLS:,} cells")
    figure.supxlabel("The target in grey, and the seed with the median error.", fontsize="small")
    return Result(figure, pd.concat(rows), "\n".join(verdicts))


def _verdict(scores: pd.DataFrame) -> str:
    median = scores.median()
    if "on_attractor" in scores:
        holds = median["on_attractor"] == 1
        found = f"{scores['on_attractor'].sum():.0f} of {len(scores)} seeds stay on the attractor"
    else:
        holds = median["nrmse"] < MOST_ERROR and median["detuning"] < MOST_DETUNING
        found = f"median NRMSE {median['nrmse']:.3f}, frequency off by {median['detuning']:.2%}"
    return f"{'reproduced' if holds else 'not reproduced'} ({found})"


def _fastest_peak(signal: FloatArray) -> float:
    """The highest frequency, in cycles a sample, of the spectrum's main peaks."""
    size = 256 * len(signal)
    spectrum = np.abs(np.fft.rfft((signal - signal.mean()) * np.hanning(len(signal)), size))
    peaks = find_peaks(spectrum, height=spectrum.max() / 2)[0]
    return peaks[-1] / size if len(peaks) else 0.0
