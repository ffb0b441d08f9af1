import logging

import numpy as np
import optuna
import pytest
from brian2 import ms, nS

from brian_tdsrc import ESN, SpikingReservoir
from brian_tdsrc.search.space import Space
from brian_tdsrc.search.trials import Budget, run_trials

PLANE = Space({"leak_rate": (0, 1), "spectral_radius": (0, 1)}, ESN())


class Unannotated(ESN):
    def __init__(self, n_neurons=10, leak_rate=1.0):
        super().__init__(n_neurons, leak_rate=leak_rate)


def drawn(reservoir, name, values):
    trials = run_trials(lambda _: [0], Space({name: values}, reservoir), Budget(6), seed=0)
    return [trial.changes[name] for trial in trials[1:]]


def distance(changes):
    return abs(changes.get("leak_rate", 1) - 0.3) + abs(changes.get("spectral_radius", 1) - 0.6)


@pytest.mark.parametrize(
    ("reservoir", "name"),
    [
        (ESN(), "leak_rate"),
        (ESN(leak_rate=1), "leak_rate"),
        (ESN(), "compression"),
        (ESN(), "connectivity"),
        (SpikingReservoir(inhibition=4), "inhibition"),
        (Unannotated(leak_rate=1), "leak_rate"),
    ],
)
def test_a_real_parameter_takes_values_between_whole_ends(reservoir, name):
    assert len({value for value in drawn(reservoir, name, (0, 1)) if 0 < value < 1}) == 5


@pytest.mark.parametrize("reservoir", [ESN(), SpikingReservoir(), Unannotated()])
def test_a_count_takes_whole_numbers(reservoir):
    values = drawn(reservoir, "n_neurons", (10, 200))
    assert all(type(value) is int and 10 <= value <= 200 for value in values)


def test_units_and_listed_values_are_kept():
    for name in ("filter_tau", "synaptic_delay"):
        assert all(1 * ms < v < 9 * ms for v in drawn(SpikingReservoir(), name, (1 * ms, 9 * ms)))
    assert set(drawn(ESN(), "compression", [None, 0.5])) == {None, 0.5}


@pytest.mark.parametrize(
    ("name", "values", "message"),
    [
        ("n_neurons", (10.5, 20), "whole number"),
        ("tuning", ("even", "uniform"), "as a list"),
        ("inhibition", (1 * nS, 2 * nS), "plain number"),
        ("inhibition", (0, np.inf), "finite"),
        ("inhibition", (None, 1), "plain number"),
        ("coupling", (0, 1), "Brian units"),
    ],
)
def test_a_range_of_the_wrong_type_is_refused(name, values, message):
    with pytest.raises((TypeError, ValueError), match=f"{name}.*{message}"):
        Space({name: values}, SpikingReservoir())


def distances(batch):
    return [distance(changes) for changes in batch]


def test_trials_in_batches_keep_to_the_budget_and_find_the_minimum():
    sizes = []
    counted = lambda batch: sizes.append(len(batch)) or distances(batch)  # noqa: E731
    trials = run_trials(counted, PLANE, Budget(44), seed=1, at_once=8)
    assert sizes == [1, 8, 8, 8, 8, 8, 3]
    assert all(trial.loss == distance(trial.changes) for trial in trials)
    assert min(trial.loss for trial in trials) < 0.15


def test_the_search_starts_unchanged_finds_the_minimum_and_follows_its_seed():
    trials = run_trials(distances, PLANE, Budget(40), seed=1)
    assert len(trials) == 40 and trials[0] == (distance({}), {})
    assert min(trial.loss for trial in trials) < 0.08
    assert run_trials(distances, PLANE, Budget(10), seed=1) == trials[:10]
    assert run_trials(distances, PLANE, Budget(10), seed=2) != trials[:10]


def test_the_parameters_are_sampled_jointly(monkeypatch):
    joint, sample = [], optuna.samplers.TPESampler.sample_relative

    def watched(*arguments):
        joint.append(sample(*arguments))
        return joint[-1]

    monkeypatch.setattr(optuna.samplers.TPESampler, "sample_relative", watched)
    trials = run_trials(distances, PLANE, Budget(9), seed=0)
    assert joint[-3:] == [trial.changes for trial in trials[-3:]]


def test_a_failed_trial_loses_and_nothing_is_logged(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("optuna"), "propagate", True)
    trials = run_trials(lambda _: [np.nan], PLANE, Budget(8), seed=0)
    assert [trial.loss for trial in trials] == [np.inf] * 8
    assert not caplog.records and optuna.logging.get_verbosity() == logging.INFO
