import numpy as np
import pytest
from brian2 import ms, second

from brian_tdsrc import Spikes
from brian_tdsrc.analysis import firing_statistics


def spikes_of(trains, duration):
    indices = np.repeat(np.arange(len(trains)), list(map(len, trains)))
    options = {"duration": duration * second, "n_neurons": len(trains)}
    return Spikes(indices, np.concatenate(trains) * second, **options)


@pytest.mark.parametrize("shape", [0.5, 1, 4, 100])
def test_a_gamma_process_has_its_rate_and_cv_and_no_synchrony(shape):
    times = np.random.default_rng(0).gamma(shape, 0.05 / shape, (30, 1500)).cumsum(axis=1)
    found = firing_statistics(spikes_of([train[train < 50] for train in times], 50))
    assert found["rate"] == pytest.approx(20, rel=0.02)
    assert found["cv"] == pytest.approx(shape**-0.5, rel=0.03)
    assert abs(found["synchrony"]) < 0.01


@pytest.mark.parametrize("share", [0.2, 0.7])
def test_cells_that_copy_a_share_of_one_train_correlate_by_that_share(share):
    rng = np.random.default_rng(0)
    common = rng.uniform(0, 100, 4000)
    trains = [common[rng.random(4000) < share] for _ in range(10)] + [common[:0]] * 10
    found = firing_statistics(spikes_of(trains, 100))
    assert found["synchrony"] == pytest.approx(share, abs=0.02)
    assert found["silent_share"] == 0.5
    counts = [np.histogram(train, 2000, (0, 100))[0] for train in trains[:10]]
    wider = firing_statistics(spikes_of(trains, 100), bin_size=50 * ms)["synchrony"]
    assert wider == pytest.approx(np.corrcoef(counts)[np.triu_indices(10, 1)].mean())


def test_no_interval_spans_two_trials():
    trial = spikes_of([np.arange(4) / 10], 2)
    found = firing_statistics([trial, trial])
    assert found[["rate", "cv"]].tolist() == pytest.approx([2, 0], abs=1e-9)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_too_few_spikes_give_nan():
    for train in ([], [0.1, 0.5]):
        found = firing_statistics(spikes_of([np.array(train), np.empty(0)], 1))
        assert found["rate"] == len(train) / 2 and found[["cv", "synchrony"]].isna().all()
    with pytest.raises(ValueError, match="no duration"):
        firing_statistics(Spikes([], [] * ms))
