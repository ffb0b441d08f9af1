"""Ranks and perturbations, on rate networks that are small enough in amplitude to be linear."""

import numpy as np
import pytest
from brian2 import Network, NeuronGroup
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.stats import ortho_group

from brian_tdsrc import ESN, Regressor, from_brian
from brian_tdsrc.analysis import perturbation_growth, ranks


def linear(weights, input_weights, **options):
    network = ESN(len(weights), bias_scaling=0, random_state=0, **options).fit([0.0])
    network.weights_, network.input_weights_ = sparse.csr_array(weights), input_weights[None]
    return network


@pytest.mark.quick_cases(1)
@pytest.mark.parametrize(("length", "n_shared"), [(8, 3), (8, 7), (5, 5), (1, 2)])
def test_a_delay_line_spans_the_samples_that_differ(length, n_shared):
    line = linear(np.eye(length, k=1), 0.1 * np.eye(length)[0])
    found = ranks(line, n_inputs=60, n_shared=n_shared, random_state=0)
    assert found.tolist() == [length, max(length - n_shared, 0)]


def test_copies_of_one_signal_have_rank_one_whatever_their_own_noise():
    copies = linear(np.zeros((30, 30)), np.linspace(-1e-3, 1e-3, 30), noise_std=0.1)
    assert ranks(copies, random_state=0).tolist() == [1, 0]
    assert ranks(ESN(30, input_scaling=0), random_state=0).tolist() == [0, 0]


@pytest.mark.parametrize("gain", [0.5, 0.9, 1.1])
def test_a_rotation_scales_a_perturbation_by_its_gain(gain):
    rotating = linear(gain * ortho_group.rvs(6, random_state=0), np.full(6, 1e-6))
    growth = perturbation_growth(rotating, 15, random_state=0)
    assert_allclose(growth / growth[0], gain ** np.arange(15), rtol=1e-4)


def test_the_distance_is_relative_to_unrelated_inputs():
    growth = perturbation_growth(linear([[0.0]], np.array([1e-4])), 5, size=0.1, n_trials=500)
    mean_gap = 2 * np.sqrt(3) / 3  # between two uniform values of unit variance
    assert_allclose(growth, [0.1 / mean_gap, 0, 0, 0, 0], rtol=0.05)


def test_both_measures_tell_chaos_from_order():
    ordered, chaotic = (ESN(60, spectral_radius=radius) for radius in (0.5, 8))
    assert perturbation_growth(ordered, random_state=0).iloc[-1] < 1e-9
    assert 0.5 < perturbation_growth(chaotic, random_state=0).iloc[-1] < 1.2
    assert ranks(ordered, random_state=0)["generalisation"] == 0
    assert ranks(chaotic, random_state=0).tolist() == [60, 60]
    assert ranks(ordered, random_state=1).equals(ranks(ordered, random_state=1))
    assert not hasattr(ordered, "weights_") and ordered.random_state is None


def test_bad_input_is_refused():
    cells = NeuronGroup(2, "v : 1", threshold="v > 1")
    for model in (Regressor(), from_brian(Network(cells), output=cells)):
        with pytest.raises(TypeError, match="whose input is a signal"):
            ranks(model)
    with pytest.raises(ValueError, match="n_shared"):
        ranks(ESN(), length=10)
    with pytest.raises(ValueError, match="does not respond"):
        perturbation_growth(ESN(5, input_scaling=0))
