"""Each way of adding fixed weights, against a matrix product, alone and in a team."""

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from brian_tdsrc.engines.fused import spiking, team
from brian_tdsrc.spiking.circuit import (
    Circuit,
    Events,
    Output,
    Pathway,
    Population,
    Projection,
    Span,
)

N_STEPS, DT = 12, 1e-3


@pytest.mark.slow
@pytest.mark.parametrize(
    ("n_targets", "density", "weights", "delays", "forms"),
    [
        (150, 0.2, [2, -6], [0], ("bytes",)),
        (1600, 0.2, [0.7, -np.pi], [0], ("bits",)),
        (1600, 0.2, [0.7, -np.pi], [3], ("delayed", "bits")),
        (150, 0.2, [0.7, -np.pi], [0, 1, 4], ("delayed", "lags")),
        (150, 0.2, None, [0], ("unequal",)),
        (150, 0.6, None, [0], ("floats",)),
    ],
)
def test_the_sums_are_those_of_the_matrix(n_targets, density, weights, delays, forms, monkeypatch):
    rng, n_sources = np.random.default_rng(0), 700
    source, target = Span(0, 30, n_sources), Span(1, 5, n_targets - 3)
    pairs = np.flatnonzero(rng.random(source.size * target.size) < density)
    pre, post = np.divmod(rng.permutation(pairs), target.size)
    w = rng.normal(size=len(pre)) if weights is None else np.where(pre < 500, *weights)
    lags = rng.choice(delays, len(pre))
    # From silence to a volley of all cells, which no count of one byte could hold.
    fired = rng.random((N_STEPS, n_sources)) < np.geomspace(1e-4, 1, N_STEPS)[::-1, None]
    is_open = rng.random(n_targets) < 0.8
    cells = Population(
        name="targets",
        size=n_targets,
        equations="dx/dt = 0/second : 1 (unless refractory)\nis_open : boolean",
        refractory="not is_open",
        method="euler",
        values={"is_open": is_open, "not_refractory": is_open},
    )
    pathway = Pathway(code="x_post += 2 * w", delay=lags * DT)
    wiring = {"source": source, "target": target, "pre": pre, "post": post, "values": {"w": w / 2}}
    circuit = Circuit(
        populations=(
            Population(name="in", size=n_sources, spikes=Events(*np.nonzero(fired))),
            cells,
        ),
        projections=(Projection(name="s", equations="w : 1", pathways={"pre": pathway}, **wiring),),
        outputs=(Output(Span(1, 0, n_targets), "x"),),
        dt=DT,
        steps_per_sample=1,
        filter_tau=DT,
        filter_stages=1,
    )
    expected = np.zeros((N_STEPS + max(delays), n_targets))
    for lag in delays:
        places, shape = (pre + source.start, post + target.start), (n_sources, n_targets)
        expected[lag : lag + N_STEPS] += fired @ sparse.csr_array(
            (w * (lags == lag), places), shape
        )

    monkeypatch.setattr(spiking, "_WORK_FOR_A_WORKER", 1)
    monkeypatch.setattr(spiking, "usable_cores", lambda: 1)
    at_rest, rows = spiking.SpikingSimulation(circuit, np.zeros(1, int), 1), np.empty((N_STEPS, 0))
    assert list(at_rest.machine.layout.forms.values()) == [forms]
    alone = at_rest.copy().run(rows, record=["features"]).features
    assert_allclose(alone, expected[:N_STEPS].cumsum(axis=0) * is_open, atol=1e-9)
    monkeypatch.setattr(team.Foreman, "run", lambda _, work, *__: team.together(work, 4))
    assert_array_equal(at_rest.copy().run(rows, record=["features"]).features, alone)


def test_a_team_ends_when_one_of_its_workers_fails():
    meet = numba.njit(lambda members: team.meet(members), nogil=True)

    def work(members):
        if members.worker == 1:
            raise KeyboardInterrupt
        meet(members)

    with pytest.raises(KeyboardInterrupt):
        team.together(work, 3)
