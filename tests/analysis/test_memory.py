import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from brian_tdsrc import ESN, DelayReadout, Forecaster, Regressor, SpikingReservoir
from brian_tdsrc.analysis import memory_capacity, processing_capacity


@pytest.mark.parametrize("length", [1, 5, 30])
def test_a_delay_line_holds_its_length(length):
    capacities = memory_capacity(DelayReadout(n_lags=length), random_state=0)
    assert_allclose(capacities, np.arange(41) < length, atol=0.01)
    assert capacities.sum() == pytest.approx(length, abs=0.05)


def test_only_the_tapped_delays_are_recalled():
    capacities = memory_capacity(DelayReadout(delays=[2, 7]), 10, random_state=0)
    assert capacities.index[capacities > 0.01].tolist() == [2, 7]


def test_one_leaky_linear_unit_forgets_geometrically():
    unit = ESN(1, spectral_radius=0, leak_rate=0.4, input_scaling=1e-3)
    capacities = memory_capacity(unit, 8, n_test=20_000, random_state=0)
    assert_allclose(capacities, (1 - 0.36) * 0.36 ** np.arange(9), atol=0.02)


@pytest.mark.slow
def test_lags_give_a_spiking_reservoir_memory():
    reservoir = SpikingReservoir.paper(20)
    options = {"max_delay": 15, "n_train": 800, "n_test": 800, "random_state": 0}
    delayed = memory_capacity(Regressor(reservoir, n_lags=10, lag_step=1), **options)
    assert delayed[:10].min() > 0.9 and delayed[12:].max() < 0.1
    plain = memory_capacity(reservoir, **options)
    assert plain.sum() < 3
    assert plain.equals(memory_capacity(reservoir, **options))


def test_each_power_of_a_delay_line_adds_its_length_to_that_degree():
    table = processing_capacity(DelayReadout(n_lags=3, powers=[1, 2, 3]), 5, random_state=0)
    assert_allclose(table, np.outer(np.arange(6) < 3, [1, 1, 1]), atol=0.03)


def test_one_product_splits_its_capacity_as_its_legendre_series_does():
    def feature(u):
        return u * np.roll(u, 2) ** 2  # P1(now) * (1 + 2 * P2(before)) / 3

    model = make_pipeline(FunctionTransformer(feature), LinearRegression())
    expected = np.zeros((4, 3))
    expected[0, 0], expected[2, 2] = 5 / 9, 4 / 9
    assert_allclose(processing_capacity(model, 3, random_state=0), expected, atol=0.03)


def test_odd_units_have_no_even_capacity_and_at_most_one_each_in_all():
    units = ESN(6, spectral_radius=0.3, bias_scaling=0, input_scaling=0.3)
    capacity = processing_capacity(units, 8, random_state=0).sum()
    assert capacity[2] < 0.02 and 5 < capacity.sum() < 6.1


def test_bad_input_is_refused():
    with pytest.raises(TypeError, match="pass a Regressor"):
        memory_capacity(Forecaster())
    with pytest.raises(ValueError, match="max_delay"):
        memory_capacity(ESN(), 5000)
    with pytest.raises(ValueError, match="max_degree"):
        processing_capacity(ESN(), 100, max_degree=8)
