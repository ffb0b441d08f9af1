"""The exported C: its size, its time a step, and its error in single precision.

python benchmarks/edge.py    # about two minutes, on an idle core; needs cc, make and reservoirpy
"""

import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from brian2 import Hz, ms
from reservoirpy.nodes import Reservoir, Ridge
from scipy.ndimage import gaussian_filter1d
from sensors import sensors
from timing import print_header

from brian_tdsrc import (
    ESN,
    AnomalyDetector,
    Decoder,
    Forecaster,
    RollingScale,
    SpikingReservoir,
    datasets,
    encode,
    metrics,
)

N_TRAIN, N_STEPS, ROUNDS = 20_000, 20_000, 5
DT = 0.02  # seconds between the decoder's estimates

# Reads rows of doubles, and writes each step's nanoseconds and first output. Times include a call
# of the clock. A decoder's row is a time and a unit, which is -1 for an estimate.
TIMER = r"""
#define _POSIX_C_SOURCE 199309L
#include <stdio.h>
#include <time.h>
#include "model.h"

static model_state state;
static double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return (double)(t.tv_sec % 100000) * 1e9 + (double)t.tv_nsec;
}

int main(int n_arguments, char **arguments) {
    if (n_arguments > 1) return printf("%s %zu\n", arguments[1], sizeof state) < 0;
    model_init(&state);
#ifdef DECODER
    static double rows[100000][2];
    for (int n = 0; fread(rows[n], sizeof *rows, 1, stdin); n++) {
        if (rows[n][1] >= 0) continue;
        model_real output[MODEL_N_OUTPUTS];
        const double start = now();
        for (int k = 0; k < n; k++) model_spike(&state, (int)rows[k][1], rows[k][0]);
        if (model_estimate(&state, rows[n][0], output)) return 1;
        n = -1;
#else
    for (double row[MODEL_N_INPUTS]; fread(row, sizeof row, 1, stdin);) {
        model_real input[MODEL_N_INPUTS], output[MODEL_N_OUTPUTS];
        for (int c = 0; c < MODEL_N_INPUTS; c++) input[c] = (model_real)row[c];
        const double start = now();
#ifdef MODEL_N_NAMED
        model_alarm alarm;
        if (model_step(&state, input, &alarm)) return 1;
        output[0] = alarm.score;
#else
        if (model_step(&state, input, output)) return 1;
#endif
#endif
        const double result[2] = {now() - start, output[0]};
        fwrite(result, sizeof result, 1, stdout);
    }
    return 0;
}
"""


class Compiled:
    """A model's C with the timer, built with the makefile's own flags and any `more`."""

    def __init__(self, model, rows, folder: Path, precision: str, more: str = ""):
        self.folder, self.rows = model.export(folder, engine="c", precision=precision), rows
        (folder / "main.c").write_text(TIMER)
        more += " -DDECODER" * isinstance(model, Decoder)
        subprocess.run(["make", f"CPPFLAGS={more}"], cwd=folder, check=True, capture_output=True)

    def run(self) -> np.ndarray:
        """Two rows: the seconds of each step, and its first output."""
        given = {"input": self.rows.tobytes(), "capture_output": True, "check": True}
        written = subprocess.run([self.folder / "main"], **given).stdout
        return np.frombuffer(written).reshape(-1, 2).T * [[1e-9], [1]]

    def kilobytes(self) -> tuple[float, float]:
        """The code with its constants, and the state."""
        command = "cc -std=c99 -O3 -fno-math-errno -c model.c && size model.o && ./main state"
        words = subprocess.check_output(command, shell=True, cwd=self.folder, text=True).split()
        return int(words[9]) / 1000, int(words[-1]) / 1000


def reservoirpy_timer(series: np.ndarray):
    """The same sizes and densities. Its two nodes are stepped directly, which is its quickest."""
    reservoir = Reservoir(256, sr=0.5, rc_connectivity=0.02, input_connectivity=1.0, seed=0)
    readout = Ridge(1e-6).fit(reservoir.run(series[:2000]), series[1:2001])

    def run() -> np.ndarray:
        times = np.empty(N_STEPS)
        for k, row in enumerate(series[N_TRAIN:]):
            start = time.perf_counter()
            readout.step(reservoir.step(row))
            times[k] = time.perf_counter() - start
        return times

    return run


def decoding():
    """100 simulated place cells, a decoder of them, its events, and its estimates in Python."""
    rng, n_rows = np.random.default_rng(0), 15_000 + N_STEPS
    place = gaussian_filter1d(rng.normal(size=(n_rows, 2)), 50, axis=0)
    place /= place.std(axis=0)
    distances = np.linalg.norm(place[:, None] - rng.uniform(-2, 2, (100, 2)), axis=2)
    rates = 1 + 40 * np.exp(-((distances / 0.8) ** 2))
    spikes = encode.poisson(rates, rate=1 * Hz, dt=1000 * DT * ms, random_state=0)
    times = DT * np.arange(1, n_rows + 1)
    model = Decoder(random_state=0).fit(spikes, place[:15_000], times=1000 * times[:15_000] * ms)
    rows = np.vstack([np.c_[times, np.full(n_rows, -1)], np.c_[spikes.times_, spikes.indices]])
    expected = model.predict(spikes, at=1000 * times * ms)
    print(f"The decoder hears {len(spikes.indices) / n_rows:.1f} spikes a step, and has weights")
    print(
        f"of shape {model.decoding_.weights.shape} and {len(model.decoding_.hidden_bias)} hidden."
    )
    return model, rows[np.argsort(rows[:, 0], kind="stable")], expected[:, 0]


def models(series: np.ndarray):
    esn, train, new = ESN(256, connectivity=0.02), series[:N_TRAIN], series[N_TRAIN:]
    alone = Forecaster(esn, passthrough=False, random_state=0).fit(train)
    yield "ESN", alone, new, alone.predict(new)[:, 0]
    staged = Forecaster(esn, input_stages=[RollingScale(1000)], random_state=0)
    detector = AnomalyDetector(staged).fit(train)
    yield "AnomalyDetector", detector, new, detector.score_samples(new)
    yield "Decoder", *decoding()
    flow = datasets.lorenz(5000)
    for name, reservoir in [("Spiking", None), ("Spiking, paper's", SpikingReservoir.paper(80))]:
        model = Forecaster(reservoir, passthrough=False, random_state=0).fit(flow[:3000])
        error = metrics.nrmse(
            flow[3101:, 0], (expected := model.predict(flow[3000:])[:, 0])[100:-1]
        )
        print(f"{name}: the model's own error is {error:.1e} of the deviation.")
        yield name, model, flow[3000:], expected


def main() -> None:
    series = sensors(N_TRAIN + N_STEPS, seed=0)[0]
    with TemporaryDirectory() as scratch:
        programs = {}
        for name, model, rows, expected in models(series):
            for label, *options in [
                ("double", "double"),
                ("single", "single"),
                ("single, -march=native", "single", "-march=native"),
            ]:
                folder = Path(scratch, str(len(programs)))
                programs[f"{name}, {label}"] = Compiled(model, rows, folder, *options), expected
        peer, peer_times, runs = reservoirpy_timer(series), [], {name: [] for name in programs}
        for _ in range(ROUNDS):  # in turn, so that all meet the same machine
            peer_times.append(peer())
            for name, (program, _) in programs.items():
                runs[name].append(program.run())

        columns = "Median (µs)", "99.9% (µs)", "Against ReservoirPy", "Code + state (kB)"
        print_header("Model", *columns, "Largest error / deviation", "RMS error / deviation")
        slow = np.median(np.quantile(peer_times, [0.5, 0.999], axis=1), axis=1) * 1e6
        print(f"| ReservoirPy | {slow[0]:.3g} | {slow[1]:.3g} | | | | |")
        for name, (program, expected) in programs.items():
            times, outputs = np.array(runs[name]).swapaxes(0, 1)
            median, tail = np.median(np.quantile(times, [0.5, 0.999], axis=1), axis=1) * 1e6
            ratios = np.median(peer_times, axis=1) / np.median(times, axis=1)
            ratio = f"{np.median(ratios):.1f}x ({ratios.min():.1f} to {ratios.max():.1f})"
            errors, (code, state) = (outputs[0] - expected) / expected.std(), program.kilobytes()
            print(
                f"| {name} | {median:.3g} | {tail:.3g} | {ratio if 'ESN' in name else ''} "
                f"| {code:.1f} + {state:.1f} | {np.abs(errors).max():.1e} "
                f"| {np.sqrt(np.mean(errors**2)):.1e} |"
            )


if __name__ == "__main__":
    main()
