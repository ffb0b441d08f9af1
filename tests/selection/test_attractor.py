"""The remedies for a long forecast that leaves the attractor."""

import numpy as np

from brian_tdsrc import ESN, Forecaster, datasets, tune


def test_a_remedy_that_cures_nothing_is_not_taken():
    walk = np.random.default_rng(0).normal(0.05, size=3000).cumsum()
    model = Forecaster(ESN(30), passthrough=False, random_state=0).fit(walk)
    tried = model.selection_results_.query("choice == 'long forecast'")
    assert len(tried) > 1 and tried["loss"].min() > 0.4  # every long forecast dies down
    assert tried["chosen"].iloc[0]


def test_tuning_for_one_step_takes_no_remedy():
    model = Forecaster(ESN(30), passthrough=False, random_state=0)
    tuned = tune(model, datasets.lorenz(600), horizon=1, n_trials=1)
    assert "long forecast" not in set(tuned.selection_results_["choice"])
