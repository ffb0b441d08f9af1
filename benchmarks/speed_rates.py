"""The ESN against ReservoirPy, and the readout against scikit-learn."""

import tracemalloc
from functools import partial

import numpy as np
from plain_brian import stacked
from sklearn.linear_model import Ridge
from speed_spiking import lorenz
from timing import Wanted, in_turn, print_row, timer

from brian_tdsrc import ESN, DelayReadout, Forecaster

ALPHA, WASHOUT, N_STEPS = 1e-6, 100, 1000
REPEATS = {100: 5, 1000: 3, 5000: 1}  # by the number of units


def our_model(n_units: int) -> Forecaster:
    """The reservoir alone, as the peer's is."""
    alone = {"passthrough": False, "washout": WASHOUT}
    return Forecaster(ESN(n_units, random_state=0), alpha=ALPHA, **alone).fit(lorenz())


def peer_model(nodes, fitted: Forecaster, same_weights: bool):
    """ReservoirPy's ESN: with our weights, to compare results, or else drawing its own."""
    esn, series = fitted.reservoir_, lorenz()
    if same_weights:
        weights = {"W": esn.weights_.T.toarray(), "Win": esn.input_weights_.T, "bias": esn.bias_}
    else:
        weights = {"sr": 0.5, "rc_connectivity": 10 / esn.n_neurons, "input_connectivity": 1.0}
        weights |= {"input_scaling": 0.5, "bias": esn.bias_, "seed": 0}
    model = nodes.Reservoir(esn.n_neurons, **weights) >> nodes.Ridge(ridge=fitted.readout_.penalty_)
    return model.fit(series[:-1], series[1:], warmup=WASHOUT)


def peer_forecast(nodes, fitted: Forecaster, same_weights: bool = False) -> np.ndarray:
    model, rows = peer_model(nodes, fitted, same_weights), [lorenz()[-1]]
    for _ in range(N_STEPS):
        rows.append(model.step(rows[-1]))
    return np.array(rows[1:])


def echo_state_networks(folder, wanted: Wanted) -> None:
    works = {n_units: f"ESN of {n_units:,}, fit and 1,000 steps" for n_units in REPEATS}
    if not (works := {n_units: work for n_units, work in works.items() if wanted(work)}):
        return
    import jax

    jax.config.update("jax_enable_x64", True)
    import reservoirpy.jax.nodes
    import reservoirpy.nodes

    backends = {"NumPy": reservoirpy.nodes, "JAX": reservoirpy.jax.nodes}
    fitted = our_model(100)
    for nodes in backends.values():
        theirs = peer_forecast(nodes, fitted, same_weights=True)
        np.testing.assert_allclose(fitted.forecast(5), theirs[:5], atol=1e-6)

    for n_units, work in works.items():
        fitted = our_model(n_units)
        peers = [timer(partial(peer_forecast, nodes, fitted)) for nodes in backends.values()]
        ours = timer(lambda n=n_units: our_model(n).forecast(N_STEPS))
        times = in_turn(ours, *peers, repeats=REPEATS[n_units])
        faster = int(np.median(times[1:], axis=1).argmin())
        print_row(f"{work}, against {list(backends)[faster]}", times[0], times[1 + faster])


def streaming(folder, wanted: Wanted) -> None:
    if not wanted(work := "One streamed sample, ESN of 400"):
        return
    import reservoirpy.nodes

    fitted, series = our_model(400), lorenz()[:2000]
    steppers = fitted.stream(), peer_model(reservoirpy.nodes, fitted, same_weights=False)
    timers = [timer(lambda s=s: [s.step(sample) for sample in series]) for s in steppers]
    print_row(work, *in_turn(*timers) / len(series))


def readout(folder, wanted: Wanted) -> None:
    if not wanted(work := "Readout, 100,000 samples of 200 x 10"):
        return
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100_000, 200))
    y = np.roll(X[:, 0], 3) + rng.normal(size=len(X))
    ours, theirs = DelayReadout(n_lags=10, alpha=1e-3), Ridge(copy_X=False)
    fits = [
        lambda: ours.fit(X, y),
        lambda: theirs.set_params(alpha=ours.penalty_).fit(stacked(X, 10)[9:], y[9:]),
    ]
    times, peaks = [], []
    for fit in fits:
        tracemalloc.start()
        times.append([timer(fit)()])
        peaks.append(f"{tracemalloc.get_traced_memory()[1] / 1e6:,.0f} MB")
        tracemalloc.stop()
    np.testing.assert_allclose(ours.weights_.coefficients[::-1].ravel(), theirs.coef_, atol=1e-9)
    print_row(f"{work}, in {' against '.join(peaks)}", *times)
