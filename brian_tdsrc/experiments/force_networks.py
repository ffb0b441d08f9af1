"""The two networks of Nicola and Clopath (2017), as plain Brian code."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from brian2 import Network, NeuronGroup, Quantity, Synapses, ms

from ..brian_internals import mark_as_run
from ..estimators.forecaster import Forecaster
from ..readout.force import Force
from ..reservoirs.imported import from_brian

RISE_AND_DECAY: Quantity = [2, 20] * ms
DENSITY = 0.1
_SYNAPSE = """
dcurrent/dt = -current/(2*ms) + rising : 1
drising/dt = -rising/(20*ms) : Hz
"""


@dataclass(frozen=True)
class Recipe:
    """A network's cells and gains. Potentials are plain numbers in mV, and currents in mV or pA."""

    cells: dict[str, Any]
    first_potentials: tuple[float, float]
    dt: Quantity
    sample: Quantity  # for which the feedback is held
    every: Quantity
    alpha: float  # for rates in Hz
    coupling: float  # for rates in Hz
    feedback: float

    def network(
        self, n: int, seed: int, fed_back: str = "fed_back : 1"
    ) -> tuple[NeuronGroup, Synapses, np.ndarray]:
        """The cells, their fixed synapses, and each cell's weights for up to three outputs."""
        rng = np.random.default_rng(seed)
        model = self.cells | {"model": self.cells["model"] + fed_back}
        cells = NeuronGroup(n, **model, method="euler", dt=self.dt, namespace={}, name="cells")
        cells.v = rng.uniform(*self.first_potentials, n)
        synapses = Synapses(
            cells, cells, "w : Hz", on_pre="rising += w", dt=self.dt, namespace={}, name="synapses"
        )
        pre, post = np.nonzero(rng.random((n, n)) < DENSITY)
        synapses.connect(i=pre, j=post)
        weights = self.coupling * rng.standard_normal(len(pre)) / (DENSITY * np.sqrt(n))
        synapses.w = weights * 1000 * ms / RISE_AND_DECAY.prod()
        return cells, synapses, self.feedback * rng.uniform(-1, 1, (3, n))

    def forecaster(self, n: int, seed: int, target: np.ndarray, **options: Any) -> Forecaster:
        """A model whose feedback has the published size, in the units of `target`."""
        cells, synapses, feedback = self.network(n, seed)
        spread = np.atleast_1d(target.std(axis=0))[:, None]  # the estimator standardises
        reservoir = from_brian(
            Network(cells, synapses),
            input=(cells, "fed_back"),
            output=cells,
            sample_duration=self.sample,
            input_weights=feedback[: len(spread)] * spread,
            filter_tau=RISE_AND_DECAY,
            namespace={},
        )
        mark_as_run([cells, synapses])
        return Forecaster(reservoir, n_lags=1, random_state=seed).set_params(**options)

    def force(self, start: Quantity) -> Force:
        return Force(alpha=self.alpha, every=self.every, start=start)


LIF = Recipe(
    {
        "model": "dv/dt = (-v - 40 + current + fed_back)/(10*ms) : 1 (unless refractory)"
        + _SYNAPSE,
        "threshold": "v >= -40",
        "reset": "v = -65",
        "refractory": 2 * ms,
    },
    first_potentials=(-65, 30),
    dt=0.05 * ms,
    sample=0.5 * ms,
    every=2.5 * ms,
    alpha=2e5,
    coupling=0.04,
    feedback=10,
)
IZHIKEVICH = Recipe(
    {
        "model": "dv/dt = (2.5*(v + 60)*(v + 19.2) - u + 1000 + current + fed_back)/(250*ms) : 1\n"
        "du/dt = 0.01*(-2*(v + 60) - u)/ms : 1" + _SYNAPSE,
        "threshold": "v >= 30",
        "reset": "v = -65\nu += 200",
    },
    first_potentials=(-60, 30),
    dt=0.04 * ms,
    sample=0.08 * ms,
    every=0.8 * ms,
    alpha=5e5,
    coupling=5,
    feedback=5000,
)
