"""A circuit with every kind of part is saved whole, and one that is out of bounds is refused."""

from dataclasses import replace

import numpy as np
import pytest
from brian2 import Clock, Network, ms, mV, prefs, seed
from saved_files import assert_same

from brian_tdsrc import ESN, ModelFileError, load, save, saving
from brian_tdsrc.objects.assembly import Assembly
from brian_tdsrc.saving.classes import record
from brian_tdsrc.spiking.circuit import (
    Binomial,
    Circuit,
    Drive,
    Events,
    Link,
    Operation,
    Output,
    Pathway,
    Population,
    Projection,
    Slot,
    Span,
    TimedValues,
)


class Holder(ESN):
    def __init__(self, circuit=None):
        super().__init__()
        self.circuit = circuit


def events(steps, cells):
    return Events(np.array(steps), np.array(cells))


CELLS = Population(
    name="any 'text' at all",
    size=4,
    equations="""
        dv/dt = (drive + gap + ramp(t) + level + near - v) / tau : volt (unless refractory)
        drive : volt
        gap : volt
        ceiling : volt (constant)
        gain : 1 (shared)
        level : volt (linked)
        near : volt (linked)
        place : integer (constant)
        is_open : boolean
        noise = rand() : 1 (constant over dt)
    """,
    method="euler",
    events={"spike": "v > 5*mV and is_open", "burst": "v > ceiling"},
    resets={"spike": "v = 0*mV", "burst": "is_open = False"},
    refractory="2*ms",
    constants={
        "tau": 5 * ms,
        "ramp": TimedValues(np.arange(4.0) * mV, 0.002),
        "arrivals": Binomial(20, 0.1),
    },
    values={"ceiling": np.inf, "is_open": np.array([1, 1, 0, 1], bool), "gain": 2.0}
    | {"place": np.array([1, 0, 0, 1], np.int32), "lastspike": -1e4},
    links={"level": Link(1, "x", np.array([0, 1, 1, 0])), "near": Link(1, "x", "place")},
    operations=(Operation("v += arrivals() * 0.1*mV", 2),),
    slots={"operation 0": Slot("before_synapses", -1), "reset burst": Slot("end", 0, False)},
)
LEVELS = Population(
    name="levels",
    size=2,
    equations="dx/dt = -x / (50*ms) : volt",
    method="exact",
    method_options={"simplify": False},
    values={"x": np.array([0.001, 0.002])},
    operations=(Operation("x *= 0.9", 4, (1, 2)),),
    every=2,
)
PLAYER = Population(name="player", size=3, spikes=events([0, 0, 5], [0, 2, 1]), period=10)
PRE = Pathway(code="v_post += w*mV; recent += 1", delay=np.array([0, 0.001, 0.002]))
LEARNING = Projection(
    name="learning",
    source=Span(2, 0, 3),
    target=Span(0, 0, 4),
    pre=np.array([0, 1, 2], np.int32),
    post=np.array([3, 1, 1], np.int32),
    equations="""
        w : 1
        drecent/dt = -recent / (20*ms) : 1 (event-driven)
        gap_post = w * mV : volt (summed)
    """,
    values={"w": np.array([1.0, 2.0, 3.0]), "lastupdate": 0.0},
    pathways={
        "pre": replace(PRE, in_flight=events([-1], [2])),
        "post": Pathway(code="w += 0.01 * recent", side="post"),
    },
)
DRIVE = Drive(Span(0, 0, 2), "drive", np.ones((3, 2)), np.zeros(2))
CIRCUIT = Circuit(
    populations=(CELLS, LEVELS, PLAYER),
    projections=(LEARNING,),
    drive=DRIVE,
    outputs=(Output(Span(0, 0, 4)), Output(Span(1, 0, 2), "x")),
    dt=0.001,
    steps_per_sample=10,
    filter_tau=0.01,
    filter_stages=2,
    first_step=4,
)


def final_weights(circuit):
    assembly = Assembly(circuit, "saved", Clock(1 * ms)).make().fill()
    seed(0)
    Network(assembly.objects).run(40 * ms, namespace={})
    return assembly.groups[3].w[:].copy()


def test_every_part_is_kept(tmp_path, monkeypatch):
    monkeypatch.setitem(prefs, "codegen.target", "numpy")
    save(Holder(CIRCUIT), tmp_path / "model")
    loaded = load(tmp_path / "model").circuit
    assert_same(loaded, CIRCUIT)
    weights = final_weights(loaded)
    assert (weights == final_weights(CIRCUIT)).all() and (weights > [1, 2, 3]).any()


def cells(**changes):
    return {"populations": (replace(CELLS, **changes), LEVELS, PLAYER)}


def player(**changes):
    return {"populations": (CELLS, LEVELS, replace(PLAYER, **changes))}


def synapses(**changes):
    return {"projections": (replace(LEARNING, **changes),)}


def pathway(**changes):
    return synapses(pathways={"pre": replace(PRE, **changes)})


def link(*fields):
    return cells(links=CELLS.links | {"level": Link(*fields)})


def test_comments_are_dropped(tmp_path):
    save(Holder(replace(CIRCUIT, **pathway(code="w = 1  # one \\"))), tmp_path / "model")
    assert load(tmp_path / "model").circuit.projections[0].pathways["pre"].code == "w = 1  "


NO_NAME, NO_ARITHMETIC = "a b", "print(1)"
FAULTS = [
    cells(equations=f"{CELLS.equations}\ny = {NO_ARITHMETIC} : 1"),
    cells(equations=f"{CELLS.equations}\ny : 1 (linked)"),
    cells(events=CELLS.events | {"spike": NO_ARITHMETIC}),
    cells(events=CELLS.events | {NO_NAME: "v > 0*mV"}),
    cells(resets={"spike": f"v = {NO_ARITHMETIC}"}),
    cells(resets={"spike": "v = tau(1)"}),
    cells(resets={"other": "v = 0*mV"}),
    cells(resets={"spike": "place += 1"}),
    cells(refractory=NO_ARITHMETIC),
    cells(method=NO_ARITHMETIC),
    cells(method_options={"simplify": NO_ARITHMETIC}),
    cells(operations=(Operation(f"v = {NO_ARITHMETIC}"),)),
    cells(operations=(Operation("v = 0*mV", 0),)),
    cells(operations=(Operation("v = 0*mV", 3),)),
    cells(operations=(Operation("v = 0*mV", 1, (2, 5)),)),
    cells(operations=("v = 0*mV",)),
    cells(slots={"update": Slot(NO_NAME, 0)}),
    cells(slots={NO_NAME: Slot("end", 0)}),
    *(
        cells(constants=CELLS.constants | constant)
        for constant in [
            {NO_NAME: 1.0},
            {"tau": NO_ARITHMETIC},
            {"tau": [1, 2] * ms},
            {"ramp": TimedValues(np.empty(0), 0.1)},
            {"ramp": TimedValues(np.ones(2), 0.0)},
            {"arrivals": Binomial(-1, 0.5)},
            {"arrivals": Binomial(1, 1.5)},
        ]
    ),
    *(
        cells(values=CELLS.values | value)
        for value in [
            {"v": NO_ARITHMETIC},
            {"v": np.zeros(5)},
            {"gain": np.zeros(4)},
            {"i": 7},
            {"level": 0.0},
            {"place": 2},
            {"place": 0.5},
        ]
    ),
    cells(size=10**7),
    cells(every=0),
    link(3, "x", None),
    link(1, "y", None),
    link(1, "x", None),
    link(1, "x", "i"),
    link(1, "x", np.array([0, 1, 2, 0])),
    link(1, "x", np.array([0, 1])),
    player(spikes=events([0], [3])),
    player(spikes=events([-1], [0])),
    player(spikes=events([10], [0])),
    player(spikes=events([1, 0], [0, 0])),
    player(spikes=events([1, 1], [0, 0])),
    player(spikes=events([1, 2], [0])),
    player(every=2),
    player(period=-1),
    player(size=0),
    synapses(source=Span(2, 0, 4)),
    synapses(source=Span(-1, 0, 3)),
    synapses(target=Span(0, -1, 3)),
    synapses(pre=np.array([0, 1, 3])),
    synapses(pre=np.array([0.0, 1.0, 2.0])),
    synapses(post=np.array([0, -1, 0])),
    synapses(post=np.array([0, 0])),
    synapses(pathways={NO_NAME: PRE}),
    synapses(operations=(Operation("w = 0", 1, (0, 1)),)),
    pathway(code=f"w = {NO_ARITHMETIC}"),
    pathway(code="place_post = 5"),
    pathway(code="j = 5"),
    pathway(side="both"),
    pathway(event="burst"),
    pathway(delay=np.zeros(2)),
    *(pathway(delay=np.array([delay])) for delay in (-0.001, 1e9, np.nan)),
    pathway(in_flight=events([0], [0])),
    pathway(in_flight=events([-1], [3])),
    {"drive": DRIVE._replace(cells=Span(0, 3, 5))},
    {"drive": DRIVE._replace(variable="gain")},
    {"drive": DRIVE._replace(variable=NO_ARITHMETIC)},
    {"drive": DRIVE._replace(weights=np.ones((3, 3)))},
    {"drive": DRIVE._replace(bias=np.ones(3))},
    {"spike_input": 2},
    {"spike_input": 0, "drive": None},
    {"outputs": ()},
    {"outputs": (Output(Span(1, 0, 2)),)},
    {"outputs": (Output(Span(1, 0, 3), "x"),)},
    {"outputs": (Output(Span(1, 0, 2), NO_ARITHMETIC),)},
    {"dt": 0.0},
    {"steps_per_sample": 0},
    {"filter_stages": 1000},
    {"first_step": 3},
]


def test_each_fault_is_refused(tmp_path, monkeypatch):
    unchecked = map(record, [Circuit, TimedValues, Binomial])
    monkeypatch.setattr(saving, "KINDS", [*unchecked, *saving.KINDS])
    for fault in FAULTS:
        save(Holder(replace(CIRCUIT, **fault)), tmp_path / "model")
        with pytest.raises(ModelFileError):
            load(tmp_path / "model")
            pytest.fail(f"It opened with {fault}.")


def test_what_could_not_be_loaded_is_not_saved(tmp_path):
    with pytest.raises(ModelFileError, match=r"cannot be saved.*pre must be 3 whole numbers"):
        save(Holder(replace(CIRCUIT, **synapses(pre=np.array([0, 1, 3])))), tmp_path / "model")
