"""FORCE learning: its settings, and the state that an engine updates."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import psutil
from brian2 import Quantity, second

from ..arrays import FloatArray, IntArray
from ..checks import MAX_FEATURES, number, whole_number, within_limit
from ..units import position_of, value_in, whole_steps
from .update import FIRST_PENALTY, inverse
from .weights import ReadoutWeights

NEVER = 2**53


@dataclass(frozen=True, kw_only=True)
class Force:
    """FORCE learning: recursive least squares while the network is fed its own output.

    Pass it as `learning` to a `Forecaster`, a `Regressor` or a `ReadoutGroup`. Each time is a
    Brian quantity or a whole number of samples, and counts from the start of each trial.

    Parameters
    ----------
    alpha : float, optional
        The penalty on the weights, for features in base units: the first ``P`` is ``I / alpha``. By
        default it is a hundredth of the features' sum of squares at the first update. If they are
        very faint then, an estimator takes their size under input. It reports the value in
        ``settings_.alpha``.
    every : Quantity or int, optional
        The interval between updates, a whole number of samples. By default one sample.
    start : Quantity or int, optional
        When learning starts. By default, once the delays are filled and the network has settled.
    stop : Quantity or int, optional
        When learning stops, and the network runs on freely. By default, when the target ends. A
        free network's phase drifts, so after an early stop `forecast` is out of step.

    Examples
    --------
    >>> from brian_tdsrc import ESN, Forecaster
    >>> sine = np.sin(np.arange(2100) / 8)
    >>> model = Forecaster(ESN(100), learning=Force(), random_state=0).fit(sine[:2000])
    >>> bool(np.abs(model.forecast(100) - sine[2000:]).max() < 0.05)
    True
    """

    alpha: float | None = None
    every: Any = None
    start: Any = None
    stop: Any = None

    def __post_init__(self) -> None:
        if self.alpha is not None:
            number("Force's alpha", self.alpha, low=0, above=True)
        for name in ("every", "start", "stop"):
            if isinstance(time := getattr(self, name), Quantity):
                number(f"Force's {name}", value_in(name, time, second), 0, above=name == "every")
            elif time is not None:
                whole_number(f"Force's {name}, if it has no units,", time, int(name == "every"))

    def updates(self, interval: Quantity | None, default_start: int, end: float) -> range:
        """The samples before `end` whose target is learnt, if each lasts `interval`."""
        counts = []
        for name, default in {"start": default_start, "stop": NEVER, "every": 1}.items():
            time = getattr(self, name)
            if not isinstance(time, Quantity):
                counts.append(default if time is None else int(time))
            elif interval is None:
                raise TypeError(
                    f"Force's {name} is {time}, but this reservoir's samples have no duration. "
                    "Give it as a whole number of samples."
                )
            elif name == "every":
                counts.append(whole_steps("Force's every", time, interval, in_samples=True))
            else:
                counts.append(math.ceil(position_of(name, time, float(interval))))
        start, stop, every = counts
        return range(start, int(min(stop, end)), every)


def check_learning(learning: Any, n_columns: int, n_copies: int) -> None:
    """Refuse anything but a `Force`, and matrices that memory cannot hold `n_copies` of."""
    if not isinstance(learning, Force):
        raise TypeError(f"learning must be Force(...) or None, not {learning!r}.")
    remedy = "FORCE needs a square matrix with a row for each. Use fewer neurons, lags or powers."
    within_limit("readout features", n_columns, MAX_FEATURES, remedy)
    what, size = f"bytes of memory for {n_columns:,} features", 8 * n_columns**2 * n_copies
    within_limit(what, size, psutil.virtual_memory().available, remedy)


def check_updates(has_any: bool) -> None:
    if not has_any:
        raise ValueError(
            "Nothing would be learnt: no sample of the target lies between Force's start and its "
            "stop. Pass a longer target, or start earlier."
        )


@dataclass(frozen=True, eq=False)
class Learner:
    """The arguments of `learn_row`, which an engine changes in place, and their meaning."""

    delays: IntArray
    powers: IntArray
    alpha: float  # 0 for the default
    root: FloatArray
    matrix: FloatArray  # [output, column], with the intercept last

    @classmethod
    def at_zero(
        cls, delays: IntArray, powers: IntArray, n_features: int, n_outputs: int, force: Force
    ) -> Self:
        n = len(delays) * len(powers) * n_features + 1
        arrays = np.zeros((n, n)), np.zeros((n_outputs, n))
        return cls(delays, powers, float(force.alpha or 0), *arrays)

    @property
    def weights(self) -> ReadoutWeights:
        return learnt_weights(self.matrix, self.delays, self.powers)

    def restart(self, features: FloatArray) -> float:
        """Forget all, and set penalties as `learn_row` would from a mean row. Return `alpha`."""
        sums = [len(self.delays) * (features ** (2 * p)).sum(axis=1).mean() for p in self.powers]
        share = self.alpha / sums[0] if self.alpha else FIRST_PENALTY
        totals = np.tile(np.repeat(sums, features.shape[1]), len(self.delays))
        self.root[:] = self.matrix[:] = 0
        np.fill_diagonal(self.root, (share * np.append(totals, len(totals) / len(sums))) ** -0.5)
        return self.alpha or float(share * sums[0])

    def first_alpha(self, row_weight: float) -> float:
        """The penalty, while ``inv(P)`` holds only that and one row, which had this weight."""
        factor = inverse(self.root)
        first = factor[0] @ factor.T
        return float(first[0] - first[-1] ** 2 / row_weight)


def learnt_weights(matrix: np.ndarray, delays: IntArray, powers: IntArray) -> ReadoutWeights:
    """A copy of the weights that `learn_row` has put in `matrix`."""
    n_features = (matrix.shape[1] - 1) // (len(delays) * len(powers))
    parts = matrix[:, :-1].T, matrix[:, -1].copy()
    return ReadoutWeights.from_matrix(*parts, delays, powers, n_features)
