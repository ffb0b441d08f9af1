"""Synapse models, against analytic values and networks that are written in plain Brian."""

import copy
import pickle

import numpy as np
import pytest
from brian2 import (
    Network,
    NeuronGroup,
    SpikeMonitor,
    Synapses,
    ms,
    mV,
    nA,
    nS,
    pA,
    second,
)
from numpy.testing import assert_allclose, assert_array_equal
from saved_files import assert_same

from brian_tdsrc import Forecaster, NeuronModel, SpikingReservoir, SynapseModel, load, save

KINDS = ["E->E", "E->I", "I->E", "I->I"]
# It fires in each step in which its input is on, and adds up what arrives.
COUNTER = NeuronModel("s : 1\nI_in : 1", "I_in > 0.5", None)
TEXTBOOK = NeuronModel(
    """dv/dt = (0.04*v**2 + 5*v + 140 - u + I) / ms : 1
    du/dt = 0.02*(0.2*v - u) / ms : 1
    I : 1""",
    "v >= 30",
    "v = -65; u += 8",
    initial={"v": (-70, -50), "u": "0.2*v"},
    input_variable="I",
)
IN_VOLTS = NeuronModel(
    "dv/dt = (drive - v) / (10*ms) : volt\ndrive : volt",
    "v > 10*mV",
    "v = 0*mV",
    method="exact",
    input_variable="drive",
)


@pytest.fixture(params=["runtime", pytest.param("fused", marks=pytest.mark.slow)])
def engine(request):
    """Each model takes the fused engine some seconds to compile."""
    return request.param


def by_kind(*values):
    return dict(zip(KINDS, values, strict=True))


def counters(synapse, weights, spikes, engine, record="s"):
    """Run cells that fire at the given steps of 1 ms, and return what is recorded."""
    n, timing = len(weights), {"dt": ms, "sample_duration": ms, "engine": engine}
    pulses = np.zeros((100, n))
    for cell, steps in spikes.items():
        pulses[steps, cell] = 1
    drive = {"bias": np.zeros(n), "input_weights": np.eye(n), "weights": np.array(weights)}
    reservoir = SpikingReservoir(n, neuron=COUNTER, synapse=synapse, **drive, **timing)
    return reservoir.fit(pulses).simulate(pulses, record).variables[record]


def released(steps, U, D, F):
    """The recursion of Markram, Wang and Tsodyks (1998)."""
    u, R, amounts = U, 1, [U]
    for T in np.diff(steps):
        u, R = U + u * (1 - U) * np.exp(-T / F), 1 + (R - u * R - 1) * np.exp(-T / D)
        amounts.append(u * R)
    return np.array(amounts)


def test_tsodyks_markram_follows_its_recursion_for_each_kind(engine):
    weights = [[0, 2, 0, 3], [0, 0, 0, 0], [0, 0, 0, 0], [0, 0, 0, 0]]
    weights[2][0], weights[2][3], weights[3][2] = -4, -5, -1e-9
    early, late = np.array([0, 3, 4, 20, 41]), np.array([50, 52, 60, 90])
    s = counters(SynapseModel.tsodyks_markram(), weights, {0: early, 2: late}, engine)
    jumps = np.diff(s, axis=0)
    assert_allclose(jumps[early, 1], 2 * released(early, 0.5, 1100, 50))
    assert_allclose(jumps[early, 3], 3 * released(early, 0.05, 125, 1200))
    assert_allclose(jumps[late, 0], -4 * released(late, 0.25, 700, 20))
    assert_allclose(jumps[late, 3], -5 * released(late, 0.32, 144, 60))


def test_each_synapse_can_have_values_of_its_own(engine):
    U, steps = np.array([[0, 0.2, 0.7], [0, 0, 0], [0, 0, 0]]), np.array([5, 10, 30])
    synapse = SynapseModel.tsodyks_markram(U=U, D="100*j*ms", F=30 * ms)
    jumps = np.diff(counters(synapse, np.sign(U), {0: steps}, engine), axis=0)
    assert_allclose(jumps[steps, 1], released(steps, 0.2, 100, 30))
    assert_allclose(jumps[steps, 2], released(steps, 0.7, 200, 30))


def test_spike_timing_changes_a_weight(engine):
    stdp = SynapseModel(
        """dbefore/dt = -before / tau : 1 (event-driven)
        dafter/dt = -after / tau : 1 (event-driven)""",
        on_pre="target_post += synaptic_weight; before += 1; synaptic_weight -= 0.2*after",
        on_post="after += 1; synaptic_weight += 0.1*before",
        parameters={"tau": 20 * ms},
    )
    jumps = np.diff(counters(stdp, [[0, 1], [0, 0]], {0: [10, 40, 90], 1: [15]}, engine)[:, 1])
    grown = 1 + 0.1 * np.exp(-5 / 20)
    assert_allclose(jumps[[10, 40, 90]], [1, grown, grown - 0.2 * np.exp(-25 / 20)])


def test_a_synapse_that_declares_its_weight_needs_no_target(engine):
    cell = NeuronModel(
        "dv/dt = (I_in + gap) / (100*pF) : volt\nI_in : amp\ngap : amp", "v > 1*volt", None
    )
    junction = SynapseModel(
        "synaptic_weight : siemens\ngap_post = synaptic_weight*(v_pre - v_post) : amp (summed)",
        on_pre=None,
    )
    pair = {"weights": (1 - np.eye(2)) * 10 * nS, "bias": [20, 0] * pA, "engine": engine}
    reservoir = SpikingReservoir(2, neuron=cell, synapse=junction, **pair).fit([0.0])
    with pytest.warns(RuntimeWarning, match="never fired"):
        v = reservoir.simulate([0.0], "v").variables["v"]
    assert v[-1, 0] - v[-1, 1] == pytest.approx(20e-12 / (2 * 10e-9))


@pytest.mark.parametrize(("weight", "tau"), [(3, 4), (-3, 7)])
def test_a_current_decays_and_acts_as_the_input_does(weight, tau, engine):
    reservoir = SpikingReservoir(
        2,
        neuron=IN_VOLTS,
        synapse=SynapseModel.current(4 * ms, 7 * ms),
        weights=np.array([[0, weight], [0, 0]]) * mV,
        bias=[0, 0] * mV,
        input_weights=[1000, 0] * mV,
        sample_duration=0.5 * ms,
        engine=engine,
    ).fit([0.0])
    assert reservoir.weights_[0, 1] == pytest.approx(weight)
    v = reservoir.simulate(np.eye(60)[0], "v").variables["v"][1:, 1]
    t = np.arange(59) * 0.5
    assert_allclose(v * 1e3, weight * tau / (tau - 10) * (np.exp(-t / tau) - np.exp(-t / 10)))


def test_a_current_reaches_a_threshold_and_a_reset_that_read_the_input(engine):
    cell = NeuronModel("seen : 1\nI_in : 1", "I_in > 0.5", "seen += I_in; I_in = 0")
    pair = {"weights": np.array([[0, 0.9], [0, 0]]), "bias": [0, 0], "input_weights": [1, 0]}
    synapse = SynapseModel.current(1.5 * ms)  # each Euler step leaves two thirds
    reservoir = SpikingReservoir(2, neuron=cell, synapse=synapse, engine=engine, **pair)
    seen = reservoir.fit([0.0]).simulate([1.0], "seen").variables["seen"]
    assert_allclose(seen[-1], [1, 0.6])


CELLS = {
    "default": (None, pA, mV, {}),
    "paper": (NeuronModel(), pA, mV, {}),
    "ei": (NeuronModel.izhikevich_ei(), pA, mV, {}),
    "lif": (NeuronModel.lif(), pA, mV, {}),
    "adex": (NeuronModel.adex(), pA, mV, {}),
    "textbook": (TEXTBOOK, 0.05, 1, {"bias": 10, "bias_spread": 0, "input_scale": 1}),
}


@pytest.mark.parametrize("kind", ["conductance", "current", "delta"])
@pytest.mark.parametrize("cell", CELLS)
def test_each_synapse_excites_and_inhibits_each_cell(cell, kind):
    neuron, current, potential, drive = CELLS[cell]
    if (cell, kind) == ("textbook", "conductance"):
        with pytest.raises(ValueError, match=r"'s', which is no variable.*SynapseModel.current"):
            SpikingReservoir(4, neuron=neuron, **drive).fit([0.0])
        return
    weight = {"conductance": 3 * nS, "current": 100 * current, "delta": 2 * potential}[kind]
    weights = np.zeros((4, 4))
    weights[0, 1:3] = 2, -2  # half is released
    reservoir = SpikingReservoir(
        4,
        neuron=neuron and neuron._changed(initial={"v": -60 * potential}),
        synapse=SynapseModel.tsodyks_markram(getattr(SynapseModel, kind)(), U=0.5),
        weights=weights * weight,
        sample_duration=15 * ms,
        engine="runtime",
        **drive | {"bias": np.array([1000, 0, 0, 0]) * current},
    ).fit([0.0])
    v = reservoir.simulate([0.0], "v").variables["v"]
    step = np.flatnonzero(v[:, 1] != v[:, 3])[0]
    assert v[step, 2] < v[step, 3] < v[step, 1]
    if kind == "delta":
        assert_allclose(v[step, 1:3] - v[step, 3], np.array([1, -1]) * float(weight))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            {"neuron": TEXTBOOK, "synapse": SynapseModel.delta()},
            "give input_scale in units of 1, bias in .*, bias_spread in .*, coupling in units of 1",
        ),
        (
            {"neuron": IN_VOLTS, "synapse": SynapseModel.delta(), "bias": [1, 2] * mV},
            "give input_scale in units of volt, coupling in units of volt",
        ),
        ({"synapse": SynapseModel.current()}, "give coupling in units of amp"),
        ({"synapse": SynapseModel.delta(), "weights": np.eye(2) * nS}, "weights needs.*mV"),
        ({"synapse": SynapseModel.delta("w")}, "'w', which is no variable"),
        ({"synapse": "delta"}, "must be a SynapseModel"),
        ({"synapse": SynapseModel("u : 1")}, "Both the cell and the synapse have a u"),
        ({"synapse": SynapseModel(parameters={"v": 1})}, "Both the cell and the synapse"),
        ({"synapse": SynapseModel(parameters={"j": 1})}, "own meaning for 'j'"),
        ({"synapse": SynapseModel(on_post="synaptic_weight *= gain")}, "uses gain"),
        ({"synapse": SynapseModel("x : volt", initial={"x": 1})}, "needs units of volt"),
        ({"synapse": SynapseModel.tsodyks_markram(U=np.ones((3, 3)))}, r"has shape \(3, 3\)"),
        ({"synapse": SynapseModel.tsodyks_markram(U={"E->E": 1})}, "exactly the keys"),
    ],
)
def test_a_reservoir_names_what_does_not_fit(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        SpikingReservoir(2, **arguments).fit([0.0])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: SynapseModel(on_pre="v_post += synaptic_weight"), "no known units"),
        (lambda: SynapseModel(on_pre={"pre": ""}), "on_pre must be a string"),
        (lambda: SynapseModel(initial={"x": 1}), "initial names 'x'"),
        (lambda: SynapseModel(parameters={"synaptic_weight": 1}), "coupling or weights"),
        (lambda: SynapseModel(target="v", tau=ms), "Omit target"),
        (lambda: SynapseModel.current(5), "tau needs Brian units"),
        (lambda: SynapseModel.current(ms, -ms), "tau_inh must be a positive"),
        (lambda: SynapseModel.tsodyks_markram(0.5), "by name"),
        (lambda: SynapseModel.tsodyks_markram(U=(0.5, 1.5)), "U must be above 0, and at most 1"),
        (lambda: SynapseModel.tsodyks_markram(D=1), "D needs Brian units"),
        (lambda: SynapseModel.tsodyks_markram(F=0 * ms), "F must be above 0"),
    ],
)
def test_a_synapse_names_its_mistakes(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make()


def column(**changes):
    inputs = {"input_scale": 6 * nA, "input_fraction": 0.3, "sample_duration": 60 * ms}
    return SpikingReservoir.maass(random_state=0, **inputs | changes).fit([0.0])


@pytest.mark.slow
def test_the_published_column_fires_as_in_plain_brian():
    reservoir = column()
    cells = NeuronGroup(
        135,
        """dv/dt = (Mohm*(drive + fast + slow) - v) / (30*ms) : volt (unless refractory)
        dfast/dt = -fast / (3*ms) : amp
        dslow/dt = -slow / (6*ms) : amp
        drive : amp""",
        threshold="v > 15*mV",
        reset="v = 13.5*mV",
        refractory="(2 + int(i < 108))*ms",
        method="exact",
        dt=0.1 * ms,
    )
    cells.v, cells.drive = reservoir.neuron_.initial["v"], 13.5 * nA
    cells.drive += reservoir.input_weights_[0] * pA
    network, (pre, post) = (
        Network(cells, spikes := SpikeMonitor(cells)),
        reservoir.weights_.nonzero(),
    )
    for kind, (U, D, F, A, delay) in enumerate(
        [
            (0.5, 1.1, 0.05, 30, 1.5),
            (0.05, 0.125, 1.2, 60, 0.8),
            (0.25, 0.7, 0.02, -19, 0.8),
            (0.32, 0.144, 0.06, -19, 0.8),
        ]
    ):
        synapses = Synapses(
            cells,
            cells,
            "u : 1\nused : 1\nlatest : second",
            on_pre=f"""
            used = (used + u*(1 - used)) * exp((latest - t) / ({D}*second))
            u = {U} + u*(1 - {U}) * exp((latest - t) / ({F}*second))
            {"fast" if A > 0 else "slow"}_post += {A}*nA * u * (1 - used)
            latest = t""",
            delay=delay * ms,
            dt=0.1 * ms,
        )
        chosen = 2 * (pre >= 108) + (post >= 108) == kind
        synapses.connect(i=pre[chosen], j=post[chosen])
        network.add(synapses)
    network.run(60 * ms, namespace={})
    recording = reservoir.simulate([1.0])
    assert len(set(spikes.i)) > 60  # only 40 cells get the input
    assert_array_equal(recording.spike_indices, spikes.i[:])
    assert_allclose(recording.spike_times, spikes.t / second)


@pytest.mark.slow
@pytest.mark.parametrize("device", ["runtime", "cpp_standalone"])
def test_the_column_fires_alike_on_brians_devices(device):
    first, other = (column(engine=name).simulate([1.0]) for name in ("fused", device))
    assert_array_equal(first.spike_indices, other.spike_indices)


def test_all_that_was_drawn_is_saved_and_copied(tmp_path):
    synapse = SynapseModel.tsodyks_markram(
        SynapseModel.current(3 * ms), U=(0.1, 0.5), D=by_kind(*["(1 + rand())*second"] * 4)
    )
    reservoir = column(synapse=synapse)
    save(reservoir, tmp_path / "column")
    loaded = load(tmp_path / "column")
    for twin in (loaded, copy.deepcopy(reservoir), pickle.loads(pickle.dumps(reservoir))):
        assert_same(twin, reservoir)
    assert_same(loaded.fit([0.0]).circuit_, reservoir.circuit_)
    recovery = reservoir.synapse_.parameters["tau_recovery"] / second
    assert len(set(recovery)) == reservoir.weights_.nnz and 1 < recovery.min() < recovery.max() < 2


@pytest.mark.slow
def test_a_saved_stream_goes_on_with_its_depressed_synapses(tmp_path):
    series = np.sin(np.arange(120) / 3)
    settings = {"n_lags": 2, "passthrough": False, "alpha": 1e-3, "random_state": 0}
    stream = Forecaster(column(), **settings).fit(series[:100]).stream(series[:100])
    stream.save(tmp_path / "stream")
    assert_array_equal(load(tmp_path / "stream").step(series[100:]), stream.step(series[100:]))


def test_values_for_other_synapses_are_refused(tmp_path):
    reservoir = column()
    reservoir.synapse_ = column(length_scale=1).synapse_
    save(reservoir, tmp_path / "column")
    for use in (lambda: load(tmp_path / "column"), lambda: reservoir.transform([0.0])):
        with pytest.raises(ValueError, match=r"one for each of the .* synapses"):
            use()


def test_an_estimator_feeds_your_input_weights_no_window_unless_it_is_given():
    series, rng = np.sin(np.arange(300) / 3), np.random.default_rng(0)
    single, triple = (
        SpikingReservoir(12, input_weights=rng.normal(0, 500, (rows, 12)) * pA) for rows in (1, 3)
    )
    assert Forecaster(single).fit(series).settings_.window == 1
    assert Forecaster(triple, window=3).fit(series).score(series) > 0.99
    with pytest.raises(ValueError, match="give the estimator that window"):
        Forecaster(triple).fit(series)
