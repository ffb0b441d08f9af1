"""Tasks with an input and a target, matched row for row."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..arrays import FloatArray, as_series
from ..checks import MAX_VALUES, number, random_generator, whole_number

# Just below NARMA-10's point of no return, 1.24: from here, no input means a falling output.
_NARMA_CEILING = 1.2


def narma(
    n_samples: int,
    *,
    order: int = 10,
    coefficients: Sequence[float] = (0.3, 0.05, 1.5, 0.1),
    random_state: Any = 0,
) -> tuple[FloatArray, FloatArray]:
    """The NARMA task: a nonlinear system with memory, driven by noise uniform in [0, 0.5].

    With ``n = order``, and zeros before the start::

        y[t] = a y[t-1] + b y[t-1] (y[t-1] + ... + y[t-n]) + c X[t-n+1] X[t] + d

    Left alone, NARMA-10 sooner or later runs away to infinity. The rare input that would lift the
    target above 1.2 is therefore set to zero; the recurrence holds at every sample.

    Parameters
    ----------
    n_samples : int
        The length of the series.
    order : int
        The system's memory, in samples.
    coefficients : sequence of four floats
        ``(a, b, c, d)``. The defaults suit orders up to 10; ``(0.2, 0.04, 1.5, 0.001)`` suits 30.
    random_state : int, Generator or None
        Seeds the input.

    Returns
    -------
    X : ndarray of shape (n_samples,)
        The input.
    y : ndarray of shape (n_samples,)
        The target.

    Examples
    --------
    >>> X, y = narma(500)
    >>> X.shape, y.shape
    ((500,), (500,))
    """
    whole_number("n_samples", n_samples, high=MAX_VALUES)
    whole_number("order", order, low=2, high=10_000)
    if as_series("coefficients", coefficients).shape != (4, 1):
        raise ValueError(f"coefficients must be four numbers, (a, b, c, d), not {coefficients!r}.")
    a, b, c, d = map(float, coefficients)

    X = [0.0] * order + random_generator(random_state).uniform(0, 0.5, n_samples).tolist()
    y = [0.0] * order
    for t in range(order, order + n_samples):
        undriven = y[-1] * (a + b * math.fsum(y[-order:])) + d
        if abs(undriven) > _NARMA_CEILING:
            raise ValueError(
                f"NARMA of order {order} diverges at sample {t - order}. Pass smaller "
                "coefficients, such as (0.2, 0.04, 1.5, 0.001)."
            )
        if undriven + c * X[t - order + 1] * X[t] > _NARMA_CEILING:
            X[t] = 0.0
        y.append(undriven + c * X[t - order + 1] * X[t])
    return np.array(X[order:]), np.array(y[order:])


def pulses(
    n_samples: int = 1000,
    *,
    onset: int = 100,
    period: int = 500,
    width: int = 20,
    response: int = 250,
    frequencies: Sequence[float] = (6.0, 12.0),
    noise_std: float = 0.0,
    random_state: Any = 0,
) -> tuple[FloatArray, FloatArray]:
    """Rectangular pulses of height 1, each to be answered by a product of sines.

    A sample stands for one millisecond. The target is ``sin(2 pi 6 t) sin(2 pi 12 t)``, with `t`
    in seconds since the end of a pulse, and zero outside the responses. The defaults give two
    pulses: one to train on and one to test.

    Parameters
    ----------
    n_samples : int
        The length of the series.
    onset, period, width : int
        In samples: where the first pulse starts, how often it repeats, and how long it lasts.
    response : int
        The length of each response, in samples.
    frequencies : sequence of float
        The frequencies of the sines, in cycles per 1,000 samples.
    noise_std : float
        The standard deviation of Gaussian noise added to the input.
    random_state : int, Generator or None
        Seeds the noise.

    Returns
    -------
    X : ndarray of shape (n_samples,)
        The input.
    y : ndarray of shape (n_samples,)
        The target.

    Examples
    --------
    >>> X, y = pulses()
    >>> X[99:101], X[119:121]
    (array([0., 1.]), array([1., 0.]))
    """
    whole_number("n_samples", n_samples, high=MAX_VALUES)
    whole_number(
        "period", period, whole_number("width", width) + whole_number("response", response)
    )
    since_first = np.arange(n_samples) - whole_number("onset", onset, low=0)
    noise = random_generator(random_state).normal(0, number("noise_std", noise_std, 0), n_samples)

    started = since_first >= 0
    since_end = since_first % period - width
    sines = np.sin(2 * np.pi * as_series("frequencies", frequencies, 1) * since_end / 1000)
    responding = started & (since_end >= 0) & (since_end < response)
    return (started & (since_end < 0)) + noise, np.where(responding, sines.prod(axis=0), 0.0)
