"""The C of models with a spiking reservoir, against Python."""

import numpy as np
import pytest
from brian2 import Hz, Network, NeuronGroup, PoissonInput, Synapses, ms, second
from c_programs import Program, as_events, assert_equal
from random_networks import in_numpy
from reference import LINEAR_LOOP, PLAIN, waves

from brian_tdsrc import (
    AnomalyDetector,
    Decoder,
    Difference,
    Ensemble,
    Force,
    Forecaster,
    Regressor,
    SpikingReservoir,
    encode,
    from_brian,
)

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:The forecast left")]

SERIES = waves(500, 2) + np.random.default_rng(0).normal(0, 0.02, (500, 2))
OLD, NEW = SERIES[:400], SERIES[400:]
CELLS = SpikingReservoir(20)


@in_numpy()
def own_reservoir():
    """Noisy cells with plastic synapses, whose names mean something else in C."""
    equations = """
    dv/dt = (levels - v) / (10*ms) + 0.01 * xi / sqrt(ms) : 1 (unless refractory)
    dreal/dt = (v**3 - real) / (30*ms) : 1
    levels : 1
    """
    firing = {"threshold": "v > 1", "reset": "v = 0", "refractory": 2 * ms}
    cells = NeuronGroup(20, equations, "euler", dt=0.5 * ms, **firing)
    cells.levels = 1.1
    synapses = Synapses(cells, cells, "window : 1", on_pre="v += window", on_post="window *= 0.99")
    synapses.connect("(i + 2 * j) % 7 == 0")
    synapses.window, synapses.delay = 0.05, "(i % 3) * ms"
    network = Network(cells, synapses, PoissonInput(cells, "v", 10, 20 * Hz, 0.01))
    output = [cells[5:], (cells, "real")]
    return from_brian(network, input=(cells, "levels"), output=output, input_scale=0.4)


FORECASTERS = {
    "built in": lambda: Forecaster(CELLS, **PLAIN | {"window": 2, "powers": (1, 2), "alpha": 1e-3}),
    "imported": lambda: Forecaster(own_reservoir(), input_stages=[Difference(2)], **LINEAR_LOOP),
    "force": lambda: Forecaster(CELLS, learning=Force(), random_state=0),
    "ensemble": lambda: Ensemble(Forecaster(CELLS, **LINEAR_LOOP), 2),
}


@pytest.mark.parametrize("name", FORECASTERS)
def test_a_forecaster_in_the_open_and_the_closed_loop(name, tmp_path):
    model = FORECASTERS[name]().fit(OLD)
    program = Program(model, tmp_path)
    assert_equal(program(NEW), model.predict(NEW))
    assert_equal(program(NEW, 20), model.forecast(20, NEW))


def test_single_precision_at_full_optimization(tmp_path):
    model = FORECASTERS["built in"]().fit(OLD)
    program = Program(model, tmp_path, "single", flags="-O3")
    assert_equal(program(NEW), model.predict(NEW), 0.01)


def test_a_regressor_that_is_fed_its_output(tmp_path):
    model = Regressor(CELLS, learning=Force(), random_state=0).fit(OLD[:, 0], OLD[:, 1])
    assert_equal(Program(model, tmp_path)(NEW[:, 0]), model.predict(NEW[:, 0]))


def test_cells_that_blow_up_end_the_program(tmp_path):
    model = Regressor(own_reservoir(), **PLAIN).fit(OLD[:, 0], OLD[:, 1])
    done = Program(model, tmp_path).run("5\n-1e300\n5\n")
    assert (done.stdout.count("\n"), done.stderr) == (
        1,
        "Line 2: The model's output is not finite.\n",
    )


@pytest.mark.filterwarnings("ignore:The first .* samples are not checked")
def test_a_detector(tmp_path):
    model = AnomalyDetector(Forecaster(CELLS, **LINEAR_LOOP), false_alarm_rate=0.02).fit(OLD)
    faulty = NEW + (np.arange(100) == 90)[:, None]
    answers = Program(model, tmp_path).table(faulty)
    assert_equal(answers[1].to_numpy(), model.score_samples(faulty))
    assert answers[3][90].split() == list(map(str, model.explain(faulty).units[90]))


def test_a_decoder(tmp_path):
    spikes = encode.poisson(np.tile(OLD - 2, 3), rate=10 * Hz, dt=10 * ms, random_state=0)
    model = Decoder(SpikingReservoir.maass(40), lookahead=3 * ms, linear=True, random_state=0)
    model.fit(spikes, OLD, times=10 * ms * np.arange(1, 401))
    times = np.sort(np.r_[np.random.default_rng(0).uniform(0, 1, 200), 0, 0.5, 3.9])
    estimates = Program(model, tmp_path)(as_events(spikes, times, 0.003))
    assert_equal(estimates, model.predict(spikes, at=times * second))
