"""The fused engine against Brian's runtime, and against an integration written in NumPy."""

from dataclasses import replace

import numpy as np
import pytest
from brian2 import ms, nS, pA
from brian_support import random_readout
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference import Cells, Units, run_loop
from scipy import sparse

from brian_tdsrc import ESN, NeuronModel, SpikingReservoir
from brian_tdsrc.engines.simulation import Feedback
from brian_tdsrc.readout.predictor import Predictor

MAKERS = {"paper": SpikingReservoir.paper, "interpolated": SpikingReservoir}
OPTIONS = {
    "connectivity": 0.3,
    "coupling": 4 * nS,
    "input_scale": 200 * pA,
    "bias": 600 * pA,
    "bias_spread": 400 * pA,
    "sample_duration": 10 * ms,
    "random_state": 0,
}
INPUTS = np.random.default_rng(0).normal(size=(12, 2))


def unlimited(n_samples, n_channels):
    return Feedback(n_samples, np.full(n_channels, -1e9), np.full(n_channels, 1e9))


@pytest.mark.quick_cases(2)
@pytest.mark.parametrize("engine", ["fused", "runtime"])
@pytest.mark.parametrize("cell", MAKERS)
def test_open_and_closed_loop(cell, engine):
    reservoir = MAKERS[cell](10, engine=engine, synaptic_delay=(0 * ms, 3 * ms), **OPTIONS)
    reservoir.fit(np.zeros((1, 4)))
    window, readout = np.array([0, 2]), random_readout(10, 2, n_inputs=4)
    run = reservoir.start(window, 3).run(INPUTS, Predictor(readout), unlimited(10, 2), ["spikes"])

    cells = Cells(reservoir, cell == "interpolated")
    outputs = run_loop(cells, Predictor(readout), window, INPUTS, 10)
    assert len(cells.indices) > 100
    assert_array_equal(run.spike_indices, cells.indices)
    assert_allclose(run.spike_times * 1e3, cells.times, rtol=0, atol=1e-8)
    assert_allclose(run.outputs, outputs[:12], rtol=0, atol=5e-10)
    assert_allclose(run.forecast, outputs[11:-1], rtol=0, atol=5e-10)


@pytest.mark.slow
@settings(derandomize=True, deadline=None, max_examples=25)
@given(
    cell=st.sampled_from(list(MAKERS)),
    n_neurons=st.sampled_from([1, 2, 7, 63, 64, 65, 129]),
    steps=st.integers(1, 25),
    dt=st.sampled_from([0.2, 0.5]),
    stages=st.integers(1, 7),
    delay=st.sampled_from([0, 0.5, 4]),
    excitatory_fraction=st.sampled_from([0, 0.8, 1]),
)
def test_any_size_and_timing(cell, n_neurons, steps, dt, stages, delay, excitatory_fraction):
    options = OPTIONS | {
        "dt": dt * ms,
        "sample_duration": steps * dt * ms,
        "filter_stages": stages,
        "synaptic_delay": (0 * ms, delay * ms),
        "excitatory_fraction": excitatory_fraction,
        "coupling": 1 * nS,
    }
    inputs = np.random.default_rng(steps).normal(size=(80 // steps, 2))
    reservoir = MAKERS[cell](n_neurons, **options).fit(inputs)
    cells = Cells(reservoir, cell == "interpolated")
    rates = reservoir.start().run(inputs, record=["features"]).features
    assert_allclose(rates, [cells.feed(sample) for sample in inputs], rtol=1e-8, atol=1e-8)


@pytest.mark.slow
def test_weights_of_any_size():
    weights = np.random.default_rng(1).normal(0, 2, (10, 10))
    reservoir = SpikingReservoir.paper(10, weights=weights * nS, **OPTIONS).fit(INPUTS)
    cells = Cells(reservoir, interpolated=False)
    assert_allclose(reservoir.transform(INPUTS), [cells.feed(x) for x in INPUTS], atol=1e-8)


@pytest.mark.slow
@pytest.mark.parametrize("cell", MAKERS)
@pytest.mark.parametrize(
    ("connectivity", "inhibition", "tabled"),
    [(1.0, 4, True), (1.0, 31, True), (0.3, 2.5, True), (0.3, 3.777, False), (0.01, 4, False)],
)
def test_tables_and_lists_deliver_alike_in_a_volley(cell, connectivity, inhibition, tabled):
    """All cells fire in the same step, and their sum is far more than a byte holds."""
    options = OPTIONS | {"connectivity": connectivity, "inhibition": inhibition}
    options |= {"input_scale": 1 * pA, "bias_spread": 1 * pA, "coupling": 0.5 * nS}
    reservoir = MAKERS[cell](300, **options).fit(INPUTS)
    assert (("bytes",) in reservoir.start().machine.layout.forms.values()) == tabled
    cells, rates = Cells(reservoir, cell == "interpolated"), reservoir.transform(INPUTS[:4])
    assert_allclose(rates, [cells.feed(x) for x in INPUTS[:4]], rtol=1e-8, atol=1e-8)
    assert np.bincount((np.array(cells.times) / 0.5).astype(int)).max() > 200


@pytest.mark.slow
@pytest.mark.parametrize("sizes", [[3, 3, 3, 3], [3, 2.1, 1.7, -4]], ids=["counted", "summed"])
def test_more_than_65536_neurons(sizes):
    n, ends = 70_000, np.array([5, 65_535, 65_536, 69_999])
    small = np.roll(np.diag(sizes), 1, axis=1) + np.roll(np.diag(sizes), 2, axis=1)
    pre, post = small.nonzero()
    weights = sparse.coo_array((small[pre, post], (ends[pre], ends[post])), (n, n))
    options = OPTIONS | {"synaptic_delay": 1.5 * ms}
    large = SpikingReservoir.paper(n, weights=weights, **options).fit(INPUTS)
    four = SpikingReservoir.paper(4, weights=small * nS, **options).fit(INPUTS)
    four.bias_, four.input_weights_ = large.bias_[ends], large.input_weights_[:, ends]

    recorded = large.simulate(INPUTS[:3], "s")
    assert_array_equal(np.flatnonzero(recorded.variables["s"].any(axis=0)), ends)
    cells = Cells(four, interpolated=False)
    assert_allclose(recorded.rates[:, ends], [cells.feed(x) for x in INPUTS[:3]], atol=1e-8)


@pytest.mark.parametrize("compression", [None, 0.5])
def test_esn_in_open_and_closed_loop(compression):
    esn = ESN(30, leak_rate=0.7, noise_mean=0.01, compression=compression, random_state=0)
    esn.fit(np.zeros((1, 4)))
    window, readout = np.array([0, 3]), random_readout(esn.n_outputs, 2, n_inputs=4)
    readout = replace(readout, coefficients=readout.coefficients * 30)
    run = esn.start(window, 3).run(INPUTS, Predictor(readout), unlimited(10, 2))
    outputs = run_loop(Units(esn), Predictor(readout), window, INPUTS, 10)
    assert_allclose(np.vstack([run.outputs, run.forecast[1:]]), outputs[:-1], rtol=0, atol=1e-12)


@settings(derandomize=True, deadline=None, max_examples=20)
@given(n_units=st.integers(1, 40), density=st.floats(0, 1))
def test_an_esn_with_uneven_wiring(n_units, density):
    esn = ESN(n_units, random_state=0).fit(INPUTS)
    esn.weights_ = sparse.random_array((n_units, n_units), density=density, random_state=0)
    units = Units(esn)
    assert_allclose(esn.transform(INPUTS), [units.feed(x) for x in INPUTS], atol=1e-13)


@pytest.mark.slow
def test_a_reset_sees_its_own_cell_among_many():
    lif = NeuronModel.lif()
    neuron = replace(lif, reset="v = v_r + (i % 7)*mV + s/nS*mV; s *= 0.5")
    fused, runtime = (
        SpikingReservoir(75, neuron=neuron, engine=engine, **OPTIONS)
        .fit(INPUTS)
        .simulate(INPUTS[:4], ["v", "s"])
        for engine in ("fused", "runtime")
    )
    assert len(set(fused.spike_indices)) > 60
    assert_array_equal(fused.spike_indices, runtime.spike_indices)
    assert_allclose(fused.variables["v"], runtime.variables["v"], rtol=1e-9)


@pytest.mark.slow
def test_repeated_synapses_add_up():
    reservoir = SpikingReservoir.paper(4, **OPTIONS).fit(INPUTS)
    targets, starts = np.tile([0, 0, 1, 2], 4), np.arange(5) * 4
    reservoir.weights_ = sparse.csr_array((np.ones(16), targets, starts), (4, 4))
    repeated = reservoir.transform(INPUTS)
    reservoir.weights_.sum_duplicates()
    assert_allclose(repeated, reservoir.transform(INPUTS), atol=1e-8)


@pytest.mark.slow
def test_an_integer_variable_holds_whole_numbers():
    lif = NeuronModel.lif()
    neuron = replace(lif, equations=f"{lif.equations}\nn : integer", reset="v = v_r; n = n + 2.7")
    recording = SpikingReservoir(1, neuron=neuron, **OPTIONS).fit(INPUTS).simulate(INPUTS, "n")
    assert np.unique(recording.variables["n"])[:3].tolist() == [0, 2, 4]


def with_current(term):
    lif = NeuronModel.lif()
    if " not " in term:  # Brian's NumPy code cannot negate inside a refractory equation
        lif = replace(lif, equations=lif.equations.replace("(unless refractory)", ""))
    return replace(lif, equations=lif.equations.replace("+ I_in", f"+ I_in + ({term})*pA"))


@pytest.mark.slow
@pytest.mark.parametrize(
    "term",
    [
        "90*sin(t/ms) + 20*(i % 3) + 50*i/N + 40*int(v > v_r)*int(t >= 9*ms) + exprel(v/v_r)"
        " + 9*((v/mV) // 2 % 4) + clip(v/mV, -65, -55) + 30*tanh(s/nS) + 9*sign(v + 60*mV)"
        " + (i - N)",  # negative, though indices are unsigned
        "80*int(i > 1 and not (v > -60*mV or i == 4)) + 9*int(i != 2) + (v/v_r)**3 - 2**i"
        " + 50/(v/v_r)**2 + abs(v/mV)**0.7 + sqrt(i) + floor(v/mV) - ceil(-i/2) + int(v/mV)",
    ],
    ids=["functions", "logic and powers"],
)
def test_own_equations_mean_what_they_mean_to_brian(term):
    fused, runtime = (
        SpikingReservoir(6, neuron=with_current(term), engine=engine, **OPTIONS)
        .fit(INPUTS)
        .simulate(INPUTS[:5], "v")
        for engine in ("fused", "runtime")
    )
    assert_array_equal(fused.spike_indices, runtime.spike_indices)
    assert_allclose(fused.variables["v"], runtime.variables["v"], rtol=1e-9)
