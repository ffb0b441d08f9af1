"""One text of the model gives the same result on every engine."""

from dataclasses import replace

import numpy as np
import pytest
from brian2 import Hz, ms, mV, nS, pA, pF, second

from brian_tdsrc.engines.brian.build import gpu_architectures
from brian_tdsrc.reservoirs.spiking import SpikingReservoir
from brian_tdsrc.spiking.neuron import NeuronModel
from brian_tdsrc.spiking.rates import filter_spikes

pytestmark = pytest.mark.usefixtures("optimised_cpp")

N = 16
RNG = np.random.default_rng(0)
INPUTS = RNG.normal(size=(12, 2))
OWN_WEIGHTS = RNG.normal(0, 2, (N, N)) * (RNG.random((N, N)) < 0.3) * nS

SHIPPED = {
    "interpolated": {"synaptic_delay": 2 * ms},
    "paper": {"neuron": NeuronModel(parameters={"d": np.linspace(1, 40, N) * pA})},
    "inhibitory, rk2": {
        "neuron": replace(NeuronModel.izhikevich_ei(), method="rk2"),
        "synaptic_delay": (0 * ms, 5 * ms),
    },
    "lif, exponential_euler": {
        "neuron": replace(
            NeuronModel.lif(tau_ref=np.linspace(1, 4, N) * ms), method="exponential_euler"
        ),
        "weights": OWN_WEIGHTS,
    },
    "adex": {"neuron": NeuronModel.adex(C=np.linspace(150, 250, N) * pF)},
}
OTHERS = {
    "lif, rk4, unwired": {"neuron": replace(NeuronModel.lif(), method="rk4"), "connectivity": 0}
}

CPP = pytest.mark.slow
CUDA = [pytest.mark.slow, pytest.mark.skipif(not gpu_architectures(), reason="needs a GPU")]
CASES = [
    *[(name, "runtime") for name in SHIPPED | OTHERS],
    # The paper's cell is built for the run of two minutes.
    *[pytest.param(name, "cpp_standalone", marks=CPP) for name in SHIPPED if name != "paper"],
    pytest.param("interpolated", "cuda_standalone", marks=CUDA),
]


def reservoir(engine, **options):
    options = {"connectivity": 0.3, "coupling": 5 * nS, "sample_duration": 17.5 * ms, **options}
    return SpikingReservoir(N, engine=engine, random_state=0, **options).fit(INPUTS)


@pytest.mark.quick_cases(1)
@pytest.mark.parametrize(("name", "engine"), CASES)
def test_spikes_rates_and_states_equal_the_fused_engines(name, engine):
    options = (SHIPPED | OTHERS)[name]
    fused = reservoir("fused", **options)
    expected, got = fused.simulate(INPUTS, "v"), reservoir(engine, **options).simulate(INPUTS, "v")
    assert len(expected.spike_times) > 50
    np.testing.assert_array_equal(got.spike_indices, expected.spike_indices)
    np.testing.assert_allclose(got.spike_times, expected.spike_times, rtol=0, atol=1e-11)
    np.testing.assert_allclose(got.rates, expected.rates, rtol=1e-9, atol=1e-8)
    np.testing.assert_allclose(got.variables["v"], expected.variables["v"], atol=1e-8)
    offline = filter_spikes(
        got.spike_indices,
        got.spike_times * second,
        tau=fused.filter_tau,
        stages=fused.filter_stages,
        dt=fused.sample_duration,
        duration=len(INPUTS) * fused.sample_duration,
        n_neurons=N,
    )
    np.testing.assert_allclose(offline / Hz, fused.transform(INPUTS), rtol=1e-9, atol=1e-8)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("engine", "method"), [("runtime", "euler"), ("runtime", "heun"), ("cpp_standalone", "euler")]
)
def test_noise_alone_fires_cells_at_the_fused_engines_rate(engine, method):
    lif = NeuronModel.lif()
    noisy = replace(
        lif,
        equations=lif.equations.replace("/ C :", "/ C + sigma*xi/ms**0.5 :"),
        parameters={**lif.parameters, "sigma": 2 * mV},
        method=method,
    )

    def rates(engine):
        options = {"bias": 180 * pA, "bias_spread": 0 * pA, "connectivity": 0, "random_state": 0}
        cells = SpikingReservoir(400, neuron=noisy, engine=engine, **options)
        return cells.fit_transform(np.zeros(6))[1:].mean(axis=0)  # below threshold without noise

    got, expected = rates(engine), rates("fused")
    assert expected.mean() > 10
    assert abs(got.mean() - expected.mean()) < 4 * expected.std() * np.sqrt(2 / 400)
    assert got.std() == pytest.approx(expected.std(), rel=0.2)


@CPP
def test_no_sample_is_late_in_two_minutes_at_35_steps_a_sample():
    inputs = np.random.default_rng(1).normal(size=(7000, 2))
    options = SHIPPED["paper"] | {"coupling": 0.1 * nS}  # weak, so that it is not chaotic
    got = reservoir("cpp_standalone", **options).simulate(inputs, "v")
    expected = reservoir("fused", **options).transform(inputs)
    np.testing.assert_allclose(got.rates, expected, atol=1e-6)
