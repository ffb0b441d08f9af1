"""The peer: a spiking reservoir as a careful Brian user would script it, without this package.

As a program it forecasts, on the C++ device: python plain_brian.py NETWORK.npz BUILD_FOLDER
"""

import sys

import brian2 as b2
import numpy as np
from brian2 import Hz, ms, mV, nS, pA, pF

DT, SAMPLE = 0.5 * ms, 100 * ms
N_LAGS, WASHOUT, N_STEPS = 5, 20, 1000

CELLS = {
    "izhikevich": {
        "model": """
            dv/dt = (0.7*nS/mV*(v + 60*mV)*(v + 40*mV) - u + I - s*v) / (100*pF) : volt
            du/dt = (-2*nS*(v + 60*mV) - u) / (33.33*ms) : amp""",
        "threshold": "v >= 30*mV",
        "reset": "v = -60*mV; u += 1*pA",
        "rest": -60 * mV,
    },
    "lif": {
        "model": "dv/dt = (10*nS*(-70*mV - v) + I - s*v) / (200*pF) : volt (unless refractory)",
        "least_current": -200 * pA,
        "threshold": "v >= -50*mV",
        "reset": "v = -70*mV",
        "refractory": 2 * ms,
        "rest": -70 * mV,
    },
    "adex": {
        "model": """
            dv/dt = (10*nS*(-70*mV - v + 2*mV*exp((v + 50*mV)/(2*mV))) - u + I - s*v) / C : volt
            du/dt = (2*nS*(v + 70*mV) - u) / (30*ms) : amp""",
        "threshold": "v >= -40*mV",
        "reset": "v = -58*mV; u += 10*pA",
        "least_current": -200 * pA,
        "rest": -70 * mV,
    },
}


def use_standalone(folder) -> None:
    b2.set_device("cpp_standalone", build_on_run=False)
    b2.device.reinit()
    b2.device.activate(build_on_run=False, directory=str(folder))


def reservoir(arrays, cell: str, stages: int, tau, drive: str, extra: str = "", **namespace):
    """The cells, whose rate is the variable `r`, their synapses, and the clock of the samples."""
    b2.defaultclock.dt = DT
    slow = b2.Clock(SAMPLE * (1 - 1e-15), name="slow")  # or it falls a step behind after 64 s
    options, (n_channels, n) = dict(CELLS[cell]), arrays["input_weights"].shape
    names = [f"r{k}" for k in range(stages - 1)] + ["r"]
    lines = [options.pop("model"), "ds/dt = -s/(6*ms) : siemens", "I : amp", extra]
    lines += [
        f"{name} : amp (constant)" for name in ["bias", *map("w{}".format, range(n_channels))]
    ]
    for source, name in zip(["0*Hz", *names], names, strict=False):
        lines.append(f"d{name}/dt = ({source} - {name}) / tau : Hz")
    rest, decay = options.pop("rest"), np.exp(-DT / tau)
    least_current = float(options.pop("least_current", -np.inf))
    options["reset"] += f"; {names[0]} += jump"
    # With these two values, Euler steps give one stage its exact decay.
    namespace |= {"tau": DT / (1 - decay), "jump": decay / tau, "C": 200 * pF}
    cells = b2.NeuronGroup(
        n, "\n".join(lines), method="euler", namespace=namespace, name="cells", **options
    )
    cells.v, cells.bias = rest, arrays["bias"] * pA
    for channel, weights in enumerate(arrays["input_weights"]):
        setattr(cells, f"w{channel}", weights * pA)
    terms = " + ".join(f"w{c} * {drive.format(c)}" for c in range(n_channels))
    current = f"clip(bias + {terms}, {least_current} * amp, inf * amp)"
    cells.run_regularly(f"I = {current}", clock=slow, order=5, name="drive")
    synapses = []
    for k, weight in enumerate(np.unique(arrays["weights"])):  # excitatory and inhibitory
        options = {"namespace": {"w": weight * nS}, "name": f"synapses{k}"}
        synapses.append(b2.Synapses(cells, cells, on_pre="s_post += w", **options))
        chosen = arrays["weights"] == weight
        synapses[k].connect(i=arrays["pre"][chosen], j=arrays["post"][chosen])
    return cells, synapses, slow


def open_loop(arrays, cell: str = "izhikevich", stages: int = 1, tau=30 * ms):
    """The network, and its monitor, whose column i + 1 holds the rates after sample i."""
    signal = b2.TimedArray(arrays["series"], dt=SAMPLE * (1 - 1e-15), name="signal")
    cells, synapses, slow = reservoir(arrays, cell, stages, tau, "signal(t, {})", signal=signal)
    monitor = b2.StateMonitor(cells, "r", True, clock=slow, name="rates")
    return b2.Network(cells, synapses, monitor, name="network"), monitor


def closed_loop(arrays):
    """A network of Brian objects alone, teacher-forced until its output group's `closes`."""
    n_channels, n = arrays["input_weights"].shape
    signal = b2.TimedArray(arrays["series"], dt=SAMPLE * (1 - 1e-15), name="signal")
    links = "\n".join(f"x{c} : 1 (linked)" for c in range(n_channels))
    cells, synapses, slow = reservoir(arrays, "izhikevich", 1, 30 * ms, "x{}", links)
    # Oldest first, so that each row can take the next one's value in place.
    line = b2.NeuronGroup(
        n * N_LAGS, "r : Hz\nnewer : Hz (linked)\nfresh : Hz (linked)", clock=slow, name="line"
    )
    index = np.arange(n * N_LAGS)
    line.newer = b2.linked_var(line, "r", index=(index + n) % len(index))
    line.fresh = b2.linked_var(cells, "r", index=index % n)
    newest = f"int(i >= {n * (N_LAGS - 1)})"
    line.run_regularly(f"r = {newest}*fresh + (1 - {newest})*newer", name="shift")
    output = b2.NeuronGroup(
        n_channels,
        "total : 1\nx : 1\nintercept : 1\ncloses : second (shared)",
        clock=slow,
        namespace={"signal": signal},
        name="output",
    )
    readout = b2.Synapses(
        line, output, "w : 1\ntotal_post = w*r_pre/Hz : 1 (summed)", name="readout"
    )
    readout.connect()
    readout.summed_updaters["total_post"].when = "start"
    readout.summed_updaters["total_post"].order = 1
    output.run_regularly(
        "x = int(t < closes)*signal(t, i) + int(t >= closes)*(total + intercept)",
        order=2,
        name="switch",
    )
    for channel in range(n_channels):
        setattr(cells, f"x{channel}", b2.linked_var(output, "x", index=np.full(n, channel)))
    rates = b2.StateMonitor(cells, "r", True, clock=slow, name="rates")
    fed = b2.StateMonitor(output, "x", True, clock=slow, when="end", name="fed")
    return b2.Network(cells, synapses, line, output, readout, rates, fed, name="network")


def stacked(rates, n_lags: int, lag_step: int = 1):
    """Delayed copies side by side, oldest first. The first rows wrap round, and are washout."""
    return np.hstack([np.roll(rates, k * lag_step, axis=0) for k in reversed(range(n_lags))])


def fit_ridge(rates, series, alpha: float, n_lags: int = N_LAGS, lag_step: int = 1):
    """From the rates after each sample to the next sample, with a strength relative to the data."""
    from sklearn.linear_model import Ridge

    X, y = stacked(rates, n_lags, lag_step)[WASHOUT : len(series) - 1], series[WASHOUT + 1 :]
    return Ridge(alpha * len(X) * rates[WASHOUT:].var(axis=0).mean()).fit(X, y)


def forecast(arrays, folder):
    """One build and two runs: teacher-forced, and then with the loop closed after the series."""
    use_standalone(folder)
    series, network = arrays["series"], closed_loop(arrays)
    output, readout = network["output"], network["readout"]
    output.closes = np.inf * ms
    network.run((len(series) + N_STEPS) * SAMPLE, namespace={})
    b2.device.build(str(folder))
    ridge = fit_ridge(network["rates"].r_.T[1:], series, float(arrays["alpha"]))
    b2.device.run(
        run_args={
            readout.w: ridge.coef_.T.ravel(),
            output.intercept: ridge.intercept_,
            output.closes: (len(series) - 0.5) * SAMPLE,
        }
    )
    return network["fed"].x.T[len(series) :][:N_STEPS]


def closed_loop_by_callback(arrays, coefficients, intercept):
    """The same loop at runtime, closed by a `network_operation`. Returns it, and what it fed."""
    n_channels, n = arrays["input_weights"].shape
    shared = "\n".join(f"x{c} : 1 (shared)" for c in range(n_channels))
    cells, synapses, slow = reservoir(arrays, "izhikevich", 1, 30 * ms, "x{}", shared)
    line, fed = np.zeros((N_LAGS, n)), []

    @b2.network_operation(clock=slow, when="start")
    def feed_back():
        line[:-1], line[-1] = line[1:], cells.r[:] / Hz
        fed.append(line.ravel() @ coefficients + intercept)
        for channel, value in enumerate(fed[-1]):
            cells.variables[f"x{channel}"].set_value(value)

    return b2.Network(cells, synapses, feed_back), fed


if __name__ == "__main__":
    np.save(f"{sys.argv[2]}.npy", forecast(np.load(sys.argv[1]), sys.argv[2]))
