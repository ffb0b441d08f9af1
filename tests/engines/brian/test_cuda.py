"""The CUDA engine against the fused one: its code run on the CPU, and on a GPU if there is one."""

import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from brian_support import random_readout, small_circuit
from cuda_on_cpu import PROCESSORS, cuda_engine_on
from mixed_network import DT, INPUTS, STEPS, mixed_reference, without_spikes_in_flight
from numpy.testing import assert_allclose, assert_array_equal

from brian_tdsrc import ReservoirGroup
from brian_tdsrc.engines.brian import BrianSimulation, standalone
from brian_tdsrc.engines.brian.build import cuda_options, make
from brian_tdsrc.engines.brian.devices import private_device
from brian_tdsrc.engines.brian.network import Blueprint
from brian_tdsrc.engines.fused.spiking import SpikingSimulation
from brian_tdsrc.engines.probes import Probe, taps_in
from brian_tdsrc.engines.simulation import Feedback
from brian_tdsrc.readout.predictor import Predictor
from brian_tdsrc.spiking.circuit import (
    Binomial,
    Circuit,
    Events,
    Output,
    Pathway,
    Population,
    Projection,
    Span,
)

pytest.importorskip("brian2cuda")


@pytest.fixture(params=PROCESSORS)
def on_cuda(request):
    with cuda_engine_on(request.param):
        yield lambda circuit: BrianSimulation(circuit, [0], 3, "cuda_standalone")


def assert_same(got, expected):
    assert len(expected.spike_indices) > 10
    assert_array_equal(got.spike_indices, expected.spike_indices)
    for name in ["spike_times", "features", "outputs", "forecast"]:
        assert_allclose(getattr(got, name), getattr(expected, name), rtol=1e-9, atol=1e-9)
    for name, values in expected.variables.items():
        assert_allclose(got.variables[name], values, atol=1e-10)


def test_a_closed_loop_records_what_the_fused_engine_does(on_cuda):
    circuit, inputs = small_circuit(), INPUTS[:, :1]
    readout = random_readout(circuit.n_features, n_inputs=1, n_outputs=1)
    loop = Predictor(readout), Feedback(4, np.array([-2.0]), np.array([2.0]))
    got, expected = (
        simulation.run(inputs, *loop, record=["features", "spikes", "v"])
        for simulation in [on_cuda(circuit), SpikingSimulation(circuit, np.array([0]), 3)]
    )
    assert_same(got, expected)


def test_a_mixed_circuit_in_two_pieces_equals_the_fused_engine(on_cuda):
    reference = mixed_reference()
    circuit = without_spikes_in_flight(reference.circuit)
    predictor = Predictor(random_readout(circuit.n_features, n_inputs=2))
    taps = [Probe("cells.felt", every=5), Probe("plastic.w", [1], 5), Probe("v", [4, 1, 0], 5)]
    options = {"record": ["features", "spikes", *taps], "spikes": reference.given}
    cuda, fused = on_cuda(circuit), SpikingSimulation(circuit, np.array([0]), 3)
    for inputs in INPUTS[:3], INPUTS[3:]:
        assert_same(cuda.run(inputs, predictor, **options), fused.run(inputs, predictor, **options))


def noisy_circuit(n=60):
    """Random numbers of each kind. All cells fire at once, each to a target of its own."""
    noise = "x = randn() : 1 (constant over dt)\ny = coins() : 1 (constant over dt)"
    coins, cells = {"coins": Binomial(10, 0.3)}, np.arange(n)
    populations = (
        Population(name="given", size=n, spikes=Events(np.ones(n, int), cells)),
        Population(name="cells", size=n, equations=f"got : 1\n{noise}", constants=coins, every=2),
    )
    ends = {"source": Span(0, 0, n), "target": Span(1, 0, n)}
    unreliable = {"pre": Pathway(code="got_post += rand() + j", delay=np.array([2 * DT]))}
    own = {"equations": "felt = i : 1", "pathways": unreliable}
    projections = (
        Projection(name="slow", pre=cells, post=cells, every=5, **ends, **own),
        Projection(name="empty", pre=cells[:0], post=cells[:0], **ends, **own),
    )
    return Circuit(
        populations=populations,
        projections=projections,
        outputs=tuple(Output(ends["target"], name) for name in ["got", "x", "y"]),
        dt=DT,
        steps_per_sample=STEPS,
        filter_tau=0.004,
        filter_stages=2,
    )


def test_noise_is_independent_and_the_same_in_runs_of_any_length(on_cuda):
    circuit, record = noisy_circuit(), ["features", Probe("slow.felt", every=STEPS)]
    long, short, other = (
        on_cuda(circuit).copy(seed).run(np.empty((n_samples, 0)), record=record)
        for seed, n_samples in [(1, 130), (1, 3), (2, 3)]  # the first takes a second batch
    )
    assert_array_equal(long.features[:3], short.features)
    assert_array_equal(short.variables["slow.felt"], np.tile(np.arange(60), (3, 1)))
    got, x, y = np.hsplit(long.features, 3)
    assert (
        len(np.unique((drawn := got - np.arange(60)).round(9))) == 60
        and abs(drawn.mean() - 0.5) < 0.15
    )
    assert len(np.unique(x)) == x.size and not np.isin(other.features[:, 60:120], x).any()
    assert_allclose([x.mean(), x.var(), y.mean(), y.var()], [0, 1, 3, 2.1], atol=0.15)


@pytest.mark.slow
def test_monitors_make_room_once(monkeypatch):
    def count_resizes(program, arguments, n_samples):
        command = [program._executable, *arguments]
        counts.append(subprocess.check_output(command, cwd=program._project.name).split()[-2])

    counts, circuit = [], small_circuit()
    monkeypatch.setattr(standalone.Program, "_execute", count_resizes)
    with cuda_engine_on("cpu"):
        for n_samples in 2, 8:
            simulation = BrianSimulation(circuit, [0], 1, "cuda_standalone")
            simulation.run(INPUTS[:n_samples, :1], record=["features", "v"])
    assert int(counts[0]) == int(counts[1]) > 0


def test_spikes_in_flight_are_refused_by_name():
    circuit = mixed_reference().circuit
    with private_device("cuda_standalone", DT), pytest.raises(NotImplementedError, match="plastic"):
        ReservoirGroup(circuit)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
def test_nvcc_builds_the_engines_program(tmp_path):
    circuit = replace(noisy_circuit(), spike_input=0)
    circuit = replace(circuit, outputs=(*circuit.outputs, Output(Span(0, 0, 60))))
    taps = tuple(taps_in(["cells.x"], circuit))
    blueprint = Blueprint((0,), None, None, ("features", "spikes"), taps)
    standalone._generate(tmp_path, "cuda_standalone", circuit, blueprint)
    make(tmp_path, *cuda_options(), "ARCH=sm_90")
    assert (tmp_path / "main").stat().st_size > 0
