"""One network with every kind of part, written twice: in plain Brian, and as a `Circuit`.

The Brian network first runs for a while, and the circuit starts from the state that it reaches.
"""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
from brian2 import (
    Clock,
    Network,
    NetworkOperation,
    NeuronGroup,
    SpikeGeneratorGroup,
    SpikeMonitor,
    StateMonitor,
    Synapses,
    TimedArray,
    linked_var,
    ms,
    second,
)
from brian_support import summed_kernels

from brian_tdsrc.engines.brian.devices import private_device
from brian_tdsrc.spiking import circuit as data
from brian_tdsrc.spiking.circuit import Events, Operation, Output, Pathway, Slot, Span

DT, STEPS, FIRST = 0.0005, 10, 42
RNG = np.random.default_rng(0)
INPUTS = RNG.normal(size=(8, 2))
WEIGHTS, BIAS = RNG.normal(size=(2, 4)), RNG.uniform(2, 5, 4)
PRE, POST = RNG.integers(0, 6, 20), RNG.integers(0, 8, 20)
DELAYS = RNG.integers(0, 12, 20) * DT
GIVEN = Events(*np.nonzero(RNG.random((len(INPUTS) * STEPS, 3)) < 0.1))
WAVE = RNG.uniform(0, 2, 70)
PLACES = np.arange(8) % 3

CELLS = """
    dv/dt = (held + total + wave(t) + felt - v) / tau : 1 (unless refractory)
    held = drive : 1 (constant over dt)
    felt = gain * other + t / second : 1
    other : 1 (linked)
    drive : 1
    total : 1
    nothing : 1
    ticks : 1 (shared)
"""
SLOW = "dv/dt = (3 + i - v) / (5*ms) : 1"
PLASTIC = "w : 1\ndeligible/dt = -eligible / (8*ms) : 1 (event-driven)"
ON_PRE, ON_POST = "v_post += w\neligible += 0.02", "w += eligible"
SUMMED = "total_post = 0.2 * v_pre : 1 (summed)"
CONSTANTS = {"tau": 6 * ms, "gain": 0.3}


def mixed_reference():
    """The circuit, the spikes that it is `given`, and Brian's features, spikes and states."""
    with private_device("runtime", DT):
        return _simulate()


def without_spikes_in_flight(circuit):
    def emptied(pathways):
        return {name: replace(p, in_flight=data.NO_EVENTS) for name, p in pathways.items()}

    projections = (replace(p, pathways=emptied(p.pathways)) for p in circuit.projections)
    return replace(circuit, projections=tuple(projections))


def _simulate():
    slow_clock = Clock(3 * DT * second)
    firing = {"threshold": "v > 1", "reset": "v = 0", "method": "euler"}
    namespace = CONSTANTS | {"wave": TimedArray(WAVE, dt=1 * ms)}
    cells = NeuronGroup(8, CELLS, refractory=1 * ms, namespace=namespace, **firing)
    slow = NeuronGroup(3, SLOW, clock=slow_clock, order=1, **firing)
    given = SpikeGeneratorGroup(3, GIVEN.cells, (GIVEN.steps + FIRST) * DT * second)
    plastic = Synapses(cells[2:], cells, PLASTIC, on_pre=ON_PRE, on_post=ON_POST)
    plastic.connect(i=PRE, j=POST)
    plastic.w, plastic.delay = 0.1, DELAYS * second
    kicks = Synapses(given, cells[5:], on_pre="v_post += 0.4")
    kicks.connect(j="i")
    kicks.pre.order = 5
    summed = Synapses(slow, cells, SUMMED, on_pre="v_post -= 0.1", delay=3 * ms)
    summed.connect(i=PLACES, j=np.arange(8))
    summed.pre.order = 6
    cells[:2].run_regularly("v *= 0.5", dt=7 * DT * second)
    cells.run_regularly("ticks += 1", when="end")
    cells.other = linked_var(slow, "v", index=PLACES)
    cells.drive = np.linspace(2, 4, 8)
    fired = [SpikeMonitor(group) for group in (cells, slow)]
    network = Network(cells, slow, given, plastic, kicks, summed, fired)
    network.run(FIRST * DT * second, namespace={})

    circuit = _circuit(cells, slow, plastic, *map(_events, fired))
    ends = []

    def between_samples():
        ends.append(np.hstack([cells.felt[1:4], cells.ticks[:], slow.v[2]]))
        cells.drive[3:7] = BIAS + INPUTS[min(len(ends), len(INPUTS)) - 1] @ WEIGHTS

    def each_step():
        if (cells.clock.timestep[:] - FIRST) % STEPS == 0:
            between_samples()

    monitors = [
        StateMonitor(group, names, True, clock=cells.clock, order=-1)
        for group, names in [(cells, ["v", "felt"]), (slow, "v"), (plastic, "w")]
    ]
    network.add(NetworkOperation(each_step, when="before_start", order=-1), monitors)
    n_steps = len(INPUTS) * STEPS
    network.run(n_steps * DT * second, namespace={})
    between_samples()

    raster = np.zeros((n_steps, 14), bool)
    for first, (steps, indices) in zip([0, 8, 11], [*map(_events, fired), GIVEN], strict=True):
        raster[steps[steps >= 0], first + indices[steps >= 0]] = True
    raster = raster[:, [4, 5, 6, 7, 8, 9, 10, 0, 1, 2, 3, 4, 12, 13, 1, 2, 3, 0, 10]]
    steps, indices = raster[:, :14].nonzero()
    rates = summed_kernels(indices, steps * DT, np.arange(1, 9) * STEPS * DT, 14, 0.004, 2)
    states = {"v": monitors[0].v, "felt": monitors[0].felt, "slow_v": monitors[1].v}
    return SimpleNamespace(
        circuit=circuit,
        given=GIVEN,
        features=np.hstack([rates, ends[1:]]),
        spikes=Events(*raster.nonzero()),
        states={name: rows.T for name, rows in (states | {"w": monitors[2].w}).items()},
    )


def _events(monitor):
    return Events(np.rint(monitor.t_[:] / DT).astype(int) - FIRST, np.array(monitor.i))


def _values(group, names):
    return {name: np.array(group.variables[name].get_value()) for name in names.split()}


def _circuit(cells, slow, plastic, cell_spikes, slow_spikes):
    firing = {"events": {"spike": "v > 1"}, "resets": {"spike": "v = 0"}, "method": "euler"}
    everyone, none = Span(1, 0, 8), np.empty(0, int)
    populations = (
        data.Population(name="given", size=3, spikes=data.NO_EVENTS),
        data.Population(
            name="cells",
            size=8,
            equations=CELLS,
            refractory="1*ms",
            constants=CONSTANTS | {"wave": data.TimedValues(WAVE, 0.001)},
            values=_values(cells, "v drive total ticks held lastspike not_refractory"),
            links={"other": data.Link(2, "v", PLACES)},
            operations=(
                Operation("v *= 0.5", 7, (0, 2)),
                Operation("ticks += 1"),
                Operation("v = 9"),
            ),
            slots={"operation 1": Slot("end", 0), "operation 2": Slot("end", 1, active=False)},
            **firing,
        ),
        data.Population(
            name="slow", size=3, equations=SLOW, every=3, values=_values(slow, "v"), **firing
        ),
    )
    projections = (
        data.Projection(
            name="plastic",
            source=Span(1, 2, 8),
            target=everyone,
            pre=PRE,
            post=POST,
            equations=PLASTIC,
            values=_values(plastic, "w eligible lastupdate"),
            pathways={
                "pre": Pathway(code=ON_PRE, delay=DELAYS, in_flight=cell_spikes),
                "post": Pathway(code=ON_POST, side="post"),
            },
        ),
        data.Projection(
            name="kicks",
            source=Span(0, 0, 3),
            target=Span(1, 5, 8),
            pre=np.arange(3),
            post=np.arange(3),
            pathways={"pre": Pathway(code="v_post += 0.4")},
        ),
        data.Projection(
            name="summed",
            source=Span(2, 0, 3),
            target=everyone,
            pre=PLACES,
            post=np.arange(8),
            equations=SUMMED,
            pathways={
                "pre": Pathway(code="v_post -= 0.1", delay=np.array([0.003]), in_flight=slow_spikes)
            },
        ),
        data.Projection(
            name="empty",
            source=everyone,
            target=everyone,
            pre=none,
            post=none,
            equations="dx/dt = -x / ms : 1 (clock-driven)\nnothing_post = x : 1 (summed)",
            pathways={"pre": Pathway(code="v_post += 1")},
        ),
    )
    spiking = [Span(1, 4, 8), Span(2, 0, 3), Span(1, 0, 5), Span(0, 1, 3)]
    read = [(Span(1, 1, 4), "felt"), (Span(1, 0, 1), "ticks"), (Span(2, 2, 3), "v")]
    return data.Circuit(
        populations=populations,
        projections=projections,
        drive=data.Drive(Span(1, 3, 7), "drive", WEIGHTS, BIAS),
        spike_input=0,
        outputs=(*map(Output, spiking), *(Output(*pair) for pair in read)),
        dt=DT,
        steps_per_sample=STEPS,
        filter_tau=0.004,
        filter_stages=2,
        first_step=FIRST,
    )
