import numpy as np
import pytest
from brian2 import (
    Network,
    NeuronGroup,
    SpikeGeneratorGroup,
    StateMonitor,
    Synapses,
    TimedArray,
    device,
    linked_var,
    ms,
    set_device,
)
from brian_support import build_quickly_and_run
from cuda_on_cpu import PROCESSORS, make_for
from force_reference import force_by_hand
from numpy.testing import assert_allclose

from brian_tdsrc import (
    DelayReadout,
    Force,
    Forecaster,
    RateFilter,
    ReadoutGroup,
    from_brian,
)
from brian_tdsrc.engines.brian.devices import private_device
from brian_tdsrc.engines.brian.project import render, translation_unit

N, TAUS, STACK = 12, [2, 20] * ms, {"delays": [0, 3], "powers": (1, 2)}
FORCE = Force(alpha=3e3, every=2 * ms, start=20 * ms, stop=70 * ms)
RNG = np.random.default_rng(0)
BIAS, FEEDBACK, WEIGHTS = (
    RNG.uniform(1.5, 3, N),
    RNG.normal(0, 0.5, (2, N)),
    RNG.normal(0, 0.05, (N, N)),
)
TARGET = np.column_stack([np.sin(np.arange(80) / 5), np.cos(np.arange(80) / 7)])
TARGET = (TARGET - TARGET.mean(axis=0)) / TARGET.std(axis=0)


def by_hand():
    """The cells, their filter and the learning, all in NumPy, in ms."""
    v, spikes = np.zeros(N), []

    def advance(k, output):
        for _ in range(10):
            v[:] += 0.1 * (BIAS + output @ FEEDBACK - v) / 10
            fired = v > 1
            v[:] += fired @ WEIGHTS
            v[fired] = 0
            spikes.append(fired * 1.0)
        ages = np.arange(len(spikes), 0, -1) / 10
        return 1000 * (np.exp(-ages / 20) - np.exp(-ages / 2)) / 18 @ np.array(spikes)

    return force_by_hand(advance, TARGET[1:], range(19, 69, 2), FORCE.alpha, **STACK)


def network(fed_back):
    equations = "dv/dt = (bias + fed - v)/(10*ms) : 1\nbias : 1\n" + fed_back
    cells = NeuronGroup(N, equations, "euler", threshold="v > 1", reset="v = 0", dt=0.1 * ms)
    synapses = Synapses(cells, cells, "w : 1", on_pre="v += w", dt=0.1 * ms)
    synapses.connect(i=np.repeat(np.arange(N), N), j=np.tile(np.arange(N), N))
    cells.bias, synapses.w = BIAS, WEIGHTS.ravel()
    return cells, synapses


def learning_network(teacher=TARGET):
    cells, synapses = network("fed = a*x + b*y : 1\na : 1\nb : 1\nx : 1 (linked)\ny : 1 (linked)")
    rates = RateFilter(cells, tau=TAUS, dt=1 * ms)
    loop = ReadoutGroup(DelayReadout(**STACK), rates, teacher=teacher, learning=FORCE)
    cells.a, cells.b = FEEDBACK
    cells.x, cells.y = (linked_var(loop, "y", index=np.full(N, k)) for k in (0, 1))
    monitor = StateMonitor(loop.learner, "weights", [0], dt=1 * ms)
    return Network(cells, synapses, rates, loop, monitor), loop, monitor


def check(readout):
    weights, expected = readout.weights_, by_hand()
    assert_allclose(np.vstack([weights.matrix(), weights.intercept]), expected, rtol=1e-7)
    return expected


@pytest.fixture
def standalone():
    yield set_device
    device.reinit()
    set_device("runtime")


def test_the_fused_engine_learns_the_same_weights():
    cells, synapses = network("fed : 1")
    ports = {"input": (cells, "fed"), "output": cells, "input_weights": FEEDBACK}
    reservoir = from_brian(Network(cells, synapses), **ports, sample_duration=ms, filter_tau=TAUS)
    check(Forecaster(reservoir, learning=FORCE, margin=np.inf, **STACK).fit(TARGET).readout_)


@pytest.mark.parametrize("mode", ["runtime", pytest.param("cpp", marks=pytest.mark.slow)])
def test_a_group_learns_the_same_weights(mode, standalone, tmp_path):
    if mode == "cpp":
        standalone("cpp_standalone", directory=str(tmp_path))
    net, loop, monitor = learning_network(TimedArray(TARGET, dt=ms) if mode == "cpp" else TARGET)
    net.run(80 * ms)
    expected = check(loop.learnt_readout())
    assert np.flatnonzero(np.diff(monitor.weights[0])).tolist() == list(range(19, 69, 2))
    assert monitor.weights[0, -1] == pytest.approx(expected[0, 0])


@pytest.mark.parametrize("mode", ["runtime", pytest.param("cpp", marks=pytest.mark.slow)])
def test_a_group_waits_out_the_tail_of_early_spikes(mode, standalone, tmp_path):
    if mode == "cpp":
        standalone("cpp_standalone", build_on_run=False)
    late = np.arange(150, 300, 7)
    cells = SpikeGeneratorGroup(3, [0, 1, 2, *late % 3], [1, 1, 1, *late] * ms, dt=1 * ms)
    rates = RateFilter(cells, tau=[2, 4] * ms, dt=1 * ms)
    teacher = 2 + np.sin(2 * np.pi * np.arange(300) / 21)
    loop = ReadoutGroup(DelayReadout(), rates, teacher=teacher, learning=Force(start=100))
    output = StateMonitor(loop, "y", 0, dt=1 * ms, when="end")
    Network(cells, rates, loop, output).run(300 * ms)
    if mode == "cpp":
        build_quickly_and_run(device, tmp_path)
    assert np.flatnonzero(output.y[0])[0] == 151
    rows = np.column_stack([loop.features[150:-1], np.ones(149)])
    best = rows @ np.linalg.lstsq(rows, teacher[151:])[0]
    assert_allclose(loop.learnt_readout().predict(rows[:, :-1]), best, atol=0.01)


@pytest.mark.parametrize("processor", PROCESSORS)
def test_cuda_code_learns_the_same_weights(processor, tmp_path):
    pytest.importorskip("brian2cuda")
    with private_device("cuda_standalone", 1e-4):
        net, loop, _ = learning_network()
        net.add(NeuronGroup(1, "x : 1"))  # brian2cuda's synapses need something on `defaultclock`
        net.run(80 * ms)
        device.build(directory=str(tmp_path), compile=False, run=False)
        for name, text in {
            "all.cu": translation_unit(tmp_path, "cu"),
            "makefile": render("cu.makefile"),
            "program.cu": "",
        }.items():
            (tmp_path / name).write_text(text)
        make_for(processor, tmp_path)
        device.run(with_output=False)
        check(loop.learnt_readout())


def test_a_group_goes_on_from_a_fitted_readout_and_refuses_what_it_cannot_do():
    cells = NeuronGroup(3, "x = 2 + sin((i + 1) * t / ms) : 1", dt=1 * ms)
    X = 2 + np.sin(np.outer(np.arange(1, 41), [1, 2, 3]))
    readout, teacher = DelayReadout(alpha=0).fit(X, X[:, 0]), np.append(0, X[:, 0])
    loop = ReadoutGroup(readout, (cells, "x"), teacher=teacher, learning=Force(alpha=1e6))
    with pytest.raises(ValueError, match="learnt nothing yet"):
        loop.learnt_readout()
    Network(cells, loop).run(40 * ms)
    learnt = loop.learnt_readout()
    assert_allclose(learnt.predict(X), X[:, 0], atol=1e-9)
    assert_allclose(learnt.partial_fit(X, X[:, 0]).predict(X), X[:, 0], atol=1e-3)
    with pytest.raises(TypeError, match="learns its own weights"):
        loop.set_readout(readout)
    with pytest.raises(ValueError, match="needs a teacher"):
        ReadoutGroup(readout, (cells, "x"), learning=Force())
    with pytest.raises(ValueError, match="Use fewer neurons"):
        ReadoutGroup(DelayReadout(n_lags=9000), (cells, "x"), teacher=teacher, learning=Force())
