"""The engine's random numbers, against SciPy's distributions."""

import numpy as np
import pytest
from brian2 import Hz, Network, NeuronGroup, PoissonInput, ms
from scipy import stats

from brian_tdsrc import from_brian

N_CELLS, N_STEPS = 1001, 200
COUNTS = {
    "few": stats.binom(1000, 0.002),
    "most": stats.binom(200, 0.99),
    "rare": stats.poisson(0.3),
    "common": stats.poisson(900),
}


@pytest.fixture(scope="module")
def drawn():
    names = [*COUNTS, "many", "flat", "bell", "again"]
    cells = NeuronGroup(N_CELLS, "\n".join(f"{name} : 1" for name in names), dt=1 * ms)
    code = "flat = rand(); bell = randn(); again = randn(); few = 0; most = 0; many = 0"
    cells.run_regularly(f"{code}; rare = poisson(0.3); common = poisson(900)")
    inputs = [("few", 1000, 2), ("most", 200, 990), ("many", 1000, 100)]
    network = Network(
        cells, [PoissonInput(cells, name, n, rate * Hz, 1) for name, n, rate in inputs]
    )
    output = [(cells, name) for name in names]
    reservoir = from_brian(network, output=output, sample_duration=1 * ms, random_state=0)
    values = reservoir.simulate(duration=N_STEPS * ms).rates
    return dict(zip(names, np.split(values, len(names), axis=1), strict=True))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "distribution"),
    [("flat", stats.uniform()), ("bell", stats.norm()), ("many", stats.norm(100, 90**0.5))],
)
def test_continuous_draws_have_their_distribution(drawn, name, distribution):
    assert stats.kstest(drawn[name].ravel(), distribution.cdf).pvalue > 1e-3
    assert stats.kurtosis(drawn[name].ravel()) == pytest.approx(distribution.stats("k"), abs=0.05)


@pytest.mark.slow
@pytest.mark.parametrize("name", COUNTS)
def test_counts_have_their_distribution(drawn, name):
    counts, frequencies = np.unique(drawn[name], return_counts=True)
    error = np.cumsum(frequencies) / drawn[name].size - COUNTS[name].cdf(counts)
    assert np.abs(error).max() < 2 / np.sqrt(drawn[name].size)


@pytest.mark.slow
def test_steps_cells_and_draws_are_independent(drawn):
    x, y = drawn["bell"], drawn["again"]
    for a, b in [
        (x[1:], x[:-1]),
        (x[:, 1:], x[:, :-1]),
        (x[:, 8:], x[:, :-8]),
        (x, y),
        (x**2, y**2),
    ]:
        assert abs(np.corrcoef(a.ravel(), b.ravel())[0, 1]) < 4 / np.sqrt(x.size)
