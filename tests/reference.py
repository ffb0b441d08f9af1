"""Small data, and the whole method written again in plain NumPy, for tests to compare with."""

import numpy as np
from brian_support import summed_kernels

UNLIMITED = (-np.inf, np.inf)

# Nothing is left on "auto", so that tests neither wait for a search nor depend on its result.
PLAIN = {
    "n_lags": 3,
    "lag_step": 2,
    "powers": (1,),
    "lag_decay": 1.0,
    "window": 1,
    "window_step": 1,
    "passthrough": False,
    "alpha": 1e-6,
    "training_noise": 0.0,
    "random_state": 0,
}


# The same with a linear part, for a `Regressor` and then for a `Forecaster`.
LINEAR = PLAIN | {"passthrough": True, "linear_lags": 4, "correction": 1.0}
LINEAR_LOOP = LINEAR | {"difference": False, "season": 0, "margin": 0.25}


def waves(n_samples, n_channels=None):
    """Sines of unrelated periods, in units of their own. Without `n_channels`, a flat one."""
    channels = np.arange(n_channels or 1)
    series = (1 + channels) * np.sin(np.arange(n_samples)[:, None] / (4 + channels * 1.3)) + 5
    return series if n_channels else series[:, 0]


def delayed(rows, delay):
    return np.vstack([np.zeros((delay, rows.shape[1])), rows])[: len(rows)]


class Cells:
    """A fitted `SpikingReservoir` of Izhikevich cells, in mV, pA, nS and ms."""

    def __init__(self, reservoir, interpolated):
        self.reservoir, self.interpolated = reservoir, interpolated
        self.dt = float(reservoir.dt) * 1e3
        self.n_steps = round(float(reservoir.sample_duration / reservoir.dt))
        n = reservoir.n_neurons
        self.state = np.array([np.full(n, -60.0), np.zeros(n), np.zeros(n)])
        self.synapses = reservoir.weights_.tocoo()
        self.step, self.arriving, self.indices, self.times = 0, {}, [], []

    def feed(self, sample):
        """Hold one input sample, and return the rates at its end."""
        reservoir = self.reservoir
        self.current = reservoir.bias_ + sample @ reservoir.input_weights_
        for _ in range(self.n_steps):
            self.advance()
        now, times = np.array([self.step * self.dt / 1e3]), np.array(self.times) / 1e3
        shape = reservoir.n_neurons, float(reservoir.filter_tau), reservoir.filter_stages
        return summed_kernels(self.indices, times, now, *shape)[0]

    def slopes(self, state):
        v, u, s = state
        dv = (0.7 * (v + 60) * (v + 40) - u + self.current - s * v) / 100
        return np.array([dv, (-2 * (v + 60) - u) / 33.33, -s / 6])

    def advance(self):
        x, dt = self.state, self.dt
        k1 = self.slopes(x)
        if self.interpolated:
            k2 = self.slopes(x + dt / 2 * k1)
            k3 = self.slopes(x + dt / 2 * k2)
            x += dt / 6 * (k1 + 2 * k2 + 2 * k3 + self.slopes(x + dt * k3))
        else:
            x += dt * k1
        fired = x[0] >= 30
        self.send(fired)
        x[2] += self.arriving.pop(self.step, 0)
        if fired.any():
            v, u, offsets = self.timed_reset() if self.interpolated else (-60, x[1] + 1, 0 * x[0])
            x[:2] = np.where(fired, v, x[0]), np.where(fired, u, x[1])
            self.indices += np.flatnonzero(fired).tolist()
            self.times += (self.step * dt + offsets[fired]).tolist()
        self.step += 1

    def send(self, fired):
        synapses = self.synapses
        delays = np.broadcast_to(self.reservoir.delay_steps_, synapses.nnz)
        for k in np.flatnonzero(fired[synapses.row]):
            inbox = self.arriving.setdefault(self.step + delays[k], np.zeros(len(fired)))
            inbox[synapses.col[k]] += synapses.data[k]

    def timed_reset(self):
        """Simpson's rule gives the time since the peak, which the cell then spends from rest."""
        (v, u, s), dt = self.state, self.dt

        def rise(at):
            return self.slopes((at + 0 * v, u, s))[0]

        over = (v + 30) / 2
        late = np.clip((v - 30) * (1 / rise(30) + 4 / rise(over) + 1 / rise(v)) / 6, dt / 1000, dt)
        u = u + 1 - late / 33.33
        half = -60 + late / 2 * rise(-60)
        new_v = -60 + late * (rise(-60) + 4 * rise(half) + rise(2 * half + 60)) / 6
        return new_v, u - 2 * late * (half - over) / 33.33, dt - late


class Units:
    """A fitted `ESN` without noise."""

    def __init__(self, esn):
        self.esn, self.state = esn, np.zeros(esn.n_neurons)

    def feed(self, sample):
        esn = self.esn
        drive = sample @ esn.input_weights_ + self.state @ esn.weights_.toarray() + esn.bias_
        self.state = self.state + esn.leak_rate * (np.tanh(drive + esn.noise_mean) - self.state)
        return self.state if esn.projection_ is None else esn.projection_ @ self.state


def run_loop(network, predictor, input_delays, inputs, n_closed=0, limits=UNLIMITED):
    """The output after each input, and after each of `n_closed` samples of its own output."""
    weights, linear, input_range, correction_range, _ = vars(predictor).values()
    input_range, correction_range = (
        UNLIMITED if ends is None else ends for ends in (input_range, correction_range)
    )
    fed, features, outputs = list(inputs), [], []
    for t in range(len(inputs) + n_closed):
        if t == len(fed):
            fed.append(np.clip(outputs[-1], *limits))
        window = np.concatenate(
            [np.clip(fed[t - d], *input_range) if t >= d else 0 * fed[0] for d in input_delays]
        )
        features.append(network.feed(window))
        output = weights.intercept + window[: len(weights.passthrough)] @ weights.passthrough
        for k, delay in enumerate(weights.delays[weights.delays <= t]):
            for p, power in enumerate(weights.powers):
                output = output + features[t - delay] ** power @ weights.coefficients[k, p]
        output = np.clip(output, *correction_range)
        if linear is not None:
            lags = zip(fed[t::-1], linear.coefficients[:, 0], strict=False)
            output = output + linear.intercept + sum(sample @ matrix for sample, matrix in lags)
        outputs.append(output)
    return np.array(outputs)
