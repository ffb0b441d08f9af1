"""Chaotic systems, in plain Python arithmetic, so that there is nothing to compile."""

import math
from array import array
from collections.abc import Callable, Sequence
from operator import mul

import numpy as np

from ..arrays import FloatArray, as_series
from ..checks import MAX_VALUES, number, one_of, whole_number, within_limit

_TOLERANCE = 1e-10
_LONGEST_STEP = 0.05
_MAX_TERMS = 32
_MAX_HALVINGS = 24
_State = tuple[float, float, float]


def lorenz(
    n_samples: int,
    *,
    sample_interval: float = 0.1,
    transient: float = 30.0,
    initial: Sequence[float] = (1.0, 1.0, 1.0),
    sigma: float = 10.0,
    rho: float = 28.0,
    beta: float = 8 / 3,
) -> FloatArray:
    """The Lorenz system, integrated by Taylor series to a tolerance of 1e-10.

    ``x' = sigma (y - x)``, ``y' = x (rho - z) - y`` and ``z' = x y - beta z``. With the defaults,
    a Lyapunov time is 1 / 0.906 time units, or 11.04 samples.

    Parameters
    ----------
    n_samples : int
        The length of the series.
    sample_interval : float
        Time units between samples.
    transient : float
        Time units dropped before the first sample.
    initial : sequence of three floats
        The state at time zero.
    sigma, rho, beta : float
        The system's parameters.

    Returns
    -------
    ndarray of shape (n_samples, 3)
        The columns are `x`, `y` and `z`.

    Examples
    --------
    >>> lorenz(100).shape
    (100, 3)
    """
    series = np.empty((whole_number("n_samples", n_samples, high=MAX_VALUES // 3), 3))
    sample_interval = number("sample_interval", sample_interval, 0, above=True)
    transient = number("transient", transient, 0)
    parameters = (number("sigma", sigma, 0), number("rho", rho), number("beta", beta, 0))
    state = tuple(as_series("initial", initial).ravel().tolist())
    if len(state) != 3:
        raise ValueError(f"initial must be three numbers, (x, y, z), not {initial!r}.")

    for i in range(n_samples):
        duration = sample_interval if i else transient
        n_steps = math.ceil(duration / _LONGEST_STEP)
        for _ in range(n_steps):
            state = _lorenz_step(state, duration / n_steps, parameters)
        series[i] = state
    return series


def _lorenz_step(state: _State, step: float, parameters: _State, halvings: int = 0) -> _State:
    """Sum the Taylor series over `step`, or over its two halves if that converges too slowly."""
    sigma, rho, beta = parameters
    x, y, z = state
    xs, ys, zs = [x], [y], [z]
    for order in range(1, _MAX_TERMS):
        # Chaos amplifies the last bit, and fsum rounds it alike on every machine.
        xz = math.fsum(map(mul, reversed(xs), zs, strict=True))
        xy = math.fsum(map(mul, reversed(xs), ys, strict=True))
        h = step / order
        x, y, z = h * sigma * (y - x), h * (rho * x - y - xz), h * (xy - beta * z)
        xs.append(x)
        ys.append(y)
        zs.append(z)
        size = abs(x) + abs(y) + abs(z)
        if size < _TOLERANCE:
            return math.fsum(xs), math.fsum(ys), math.fsum(zs)
        if size > 1e6:
            break
    if halvings == _MAX_HALVINGS:
        raise ValueError("The system moves too fast. Make initial, sigma, rho and beta smaller.")
    halfway = _lorenz_step(state, step / 2, parameters, halvings + 1)
    return _lorenz_step(halfway, step / 2, parameters, halvings + 1)


def mackey_glass(
    n_samples: int,
    *,
    sample_interval: float = 1.0,
    transient: float = 500.0,
    history: float = 1.2,
    delay: float = 17.0,
    beta: float = 0.2,
    gamma: float = 0.1,
    power: float = 10.0,
    method: str = "euler",
    step: float = 0.1,
) -> FloatArray:
    """The Mackey-Glass delay equation.

    ``x' = beta x(t - delay) / (1 + x(t - delay) ** power) - gamma x``.

    Parameters
    ----------
    n_samples : int
        The length of the series.
    sample_interval : float
        Time units between samples. It need not be a multiple of `step`.
    transient : float
        Time units dropped before the first sample.
    history : float
        The constant value of `x` up to time zero.
    delay : float
        In time units. The equation is chaotic from about 16.8.
    beta, gamma, power : float
        The equation's parameters.
    method : {"euler", "rk4"}
        Euler steps are the custom in reservoir computing. Fourth-order Runge-Kutta steps follow
        the equation itself.
    step : float
        The integration step. It is shortened, if need be, to divide `delay`.

    Returns
    -------
    ndarray of shape (n_samples,)
        The value of `x` at each sample.

    Examples
    --------
    The series of NeuroBench's chaotic prediction task, regenerated:

    >>> series = mackey_glass(
    ...     1500, history=0.7206597, sample_interval=197 / 75, transient=0, method="rk4"
    ... )
    >>> float(series[0])
    0.7206597
    """
    whole_number("n_samples", n_samples)
    sample_interval = number("sample_interval", sample_interval, 0, above=True)
    transient, history = number("transient", transient, 0), number("history", history, 0, 100)
    delay, step = number("delay", delay, 0, above=True), number("step", step, 0, above=True)
    beta, gamma = number("beta", beta, 0), number("gamma", gamma, 0, above=True)
    power = number("power", power, 1, 100)
    integrate = _INTEGRATORS[one_of("method", method, _INTEGRATORS)]
    if gamma * step > 1:
        raise ValueError(f"step must be at most 1 / gamma ({1 / gamma:g}), not {step:g}.")

    lag = math.ceil(round(delay / step, 9))
    step = delay / lag
    n_steps = math.ceil((transient + (n_samples - 1) * sample_interval) / step) + 2
    within_limit("integration steps", lag + n_steps, MAX_VALUES, "Ask for fewer n_samples.")

    def production(delayed: float) -> float:
        return beta * delayed / (1 + delayed**power)

    path = np.frombuffer(integrate(production, gamma, history, lag, step, n_steps))
    # Rounding puts a sample that is meant to fall on a step exactly there.
    position = np.round((transient + np.arange(n_samples) * sample_interval) / step, 9)
    before = position.astype(int)
    ends = np.array([before, before + 1])
    values = path[ends + lag]
    changes = step * (production(path[ends]) - gamma * values)  # type: ignore[arg-type]
    return _hermite(values, changes, position - before)


def _euler(
    production: Callable[[float], float], gamma: float, x: float, lag: int, h: float, n_steps: int
) -> array:
    """The path from time ``-lag * h``, so that ``path[i]`` is the delayed value at step `i`."""
    path = array("d", [x]) * (lag + 1)
    for i in range(n_steps):
        x += h * (production(path[i]) - gamma * x)
        path.append(x)
    return path


def _runge_kutta(
    production: Callable[[float], float], gamma: float, x: float, lag: int, h: float, n_steps: int
) -> array:
    """As `_euler`, keeping the values halfway between steps, which the delayed term needs."""
    path, halfway = array("d", [x]) * (lag + 1), array("d", [x]) * lag
    end = production(x)
    for i in range(n_steps):
        start, middle, end = end, production(halfway[i]), production(path[i + 1])
        k1 = start - gamma * x
        k2 = middle - gamma * (x + h / 2 * k1)
        k3 = middle - gamma * (x + h / 2 * k2)
        k4 = end - gamma * (x + h * k3)
        previous, x = x, x + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
        halfway.append((previous + x) / 2 + h / 8 * (k1 - (end - gamma * x)))
        path.append(x)
    return path


_INTEGRATORS = {"euler": _euler, "rk4": _runge_kutta}


def _hermite(values: FloatArray, slopes: FloatArray, s: FloatArray) -> FloatArray:
    """The cubic with these values and slopes at 0 and 1, evaluated at `s`."""
    rise = values[1] - values[0]
    bend = (1 - s) * (slopes[0] - rise) - s * (slopes[1] - rise)
    return values[0] + s * (rise + (1 - s) * bend)


def logistic_map(n_samples: int, *, r: float = 3.9, initial: float = 0.4) -> FloatArray:
    """The logistic map, ``x[t + 1] = r x[t] (1 - x[t])``.

    Parameters
    ----------
    n_samples : int
        The length of the series.
    r : float
        The growth rate, from 0 to 4. Most values above 3.57 give chaos.
    initial : float
        The first sample, from 0 to 1.

    Returns
    -------
    ndarray of shape (n_samples,)
        The iterates, starting with `initial`.

    Examples
    --------
    >>> logistic_map(3, r=4, initial=0.125)
    array([0.125   , 0.4375  , 0.984375])
    """
    series = np.empty(whole_number("n_samples", n_samples, high=MAX_VALUES))
    r, x = number("r", r, 0, 4), number("initial", initial, 0, 1)
    for i in range(n_samples):
        series[i] = x
        x = r * x * (1 - x)
    return series
