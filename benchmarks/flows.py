"""Chaotic flows from the `dysts` collection (Gilpin, 2021), at 30 samples a period."""

import numpy as np
from joblib import Memory
from platformdirs import user_cache_path
from scipy.integrate import odeint

SAMPLES_A_PERIOD = 30
TRANSIENT = 300
memory = Memory(user_cache_path("brian_tdsrc") / "benchmarks", verbose=0)


def held_out_flows() -> list[str]:
    """The 20 flows that were drawn first, and on which nothing is ever tuned."""
    return _drawn(2027, without=[])


def fresh_flows() -> list[str]:
    """Another 20, on which nothing is tuned either."""
    return _drawn(2028, without=held_out_flows())


def _drawn(seed: int, without: list[str]) -> list[str]:
    from dysts.systems import get_attractor_list

    names = sorted(set(get_attractor_list("continuous_no_delay")) - set(without))
    return sorted(np.random.default_rng(seed).choice(names, 20, replace=False).tolist())


@memory.cache
def flow(name: str, n_samples: int) -> np.ndarray:
    """As dysts' own trajectory, unbounded coordinates wrapped, but by a much quicker solver."""
    from dysts import flows

    system = getattr(flows, name)()
    times = np.arange(TRANSIENT + n_samples) * system.period / SAMPLES_A_PERIOD

    def slope(state: np.ndarray, time: float) -> tuple:
        return system.rhs(state, time)

    states = odeint(slope, system.ic, times, rtol=1e-10, atol=1e-10, mxstep=1_000_000)
    if hasattr(system, "_postprocessing"):
        states = np.column_stack(system._postprocessing(*states.T))
    return states[TRANSIENT:]
